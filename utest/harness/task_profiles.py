# SPDX-License-Identifier: MIT
"""Reads what `report --profile` and `profile` print, from flyrec or from trace-cmd."""
import re
from collections import namedtuple

Row = namedtuple("Row", "count total max min line tree")
ROW = re.compile(r"  Event: (.*?) (\((\d+)\)(?: Total: (\d+) .* Max: (\d+).* Min:(\d+).*)?)")


def rows_of(text):
    """By (block, key). A block is a task's pid, or else its heading."""
    rows, block, row = {}, None, None
    for line in text.splitlines():
        if line.startswith("task: "):
            block = int(line.rsplit("-", 1)[1])
        elif line.startswith(("group: ", "Global ")):
            block = line
        elif found := ROW.fullmatch(line):
            row = Row(*(number and int(number) for number in found.groups()[2:]), found[2], [])
            rows[block, found[1]] = row
        elif line.startswith("    "):
            row.tree.append(line)
    return rows


def times_of(text):
    """Each row's count, and if it is timed, its total in microseconds."""
    return {key: row.count if row.total is None else (row.count, row.total / 1000)
            for key, row in rows_of(text).items()}
