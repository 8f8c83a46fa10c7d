# SPDX-License-Identifier: MIT
"""Inputs for tables.c: the traces of file.py, with this target's choices."""
from . import file
from .file import words

__all__ = ["seeds", "words"]

# Between them, they have each choice of tables.c on and off.
CHOICES = [0x08, 0x52, 0x2d]


def seeds():
    for story in (file.scheduling, file.lives, file.intervals, file.functions, file.arguments,
                  file.stacks, file.annotations, file.counters, file.ticks):
        for choices in CHOICES:
            trace = file.make(story, has_options=choices == CHOICES[-1])
            yield file.bytes_of(trace) + bytes([choices])
