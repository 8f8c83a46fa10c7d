# SPDX-License-Identifier: MIT
"""For the tests of annotations and Python calls."""
import re
import subprocess
from collections import defaultdict

import pytest

from harness.ftrace import LINE, Event
from harness.programs import BUILD

ANNOTATED = BUILD / "helpers/annotated"


def without_kernel(args):
    """For `record`: with nothing else chosen, root would record this whole machine as well."""
    return ("--preset", "spans", *args) if ANNOTATED in args and "-A" not in args else args


def stop_script(pid="$PPID"):
    """For sh. A process's other threads run on until the one that takes the signal has a CPU."""
    return f"kill -STOP {pid}; while grep -q '^State:.[^T]' /proc/{pid}/task/*/status; do :; done"


def in_time_namespace(seconds):
    """A prefix for a command, whose clocks are then that far ahead, or twice as far."""
    prefix = ["unshare", "-T", "--monotonic", str(seconds), "--boottime", str(2 * seconds)]
    if subprocess.run([*prefix, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("time namespaces need root")
    return prefix


class Recorder:
    """Records into one folder, and reads the file with trace-cmd."""

    def __init__(self, flyrec, stock, folder):
        self.flyrec, self.stock, self.folder = flyrec, stock, folder

    def __call__(self, *args, **keywords):
        return self.flyrec("record", "--stderr", *without_kernel(args), cwd=self.folder,
                           **keywords)

    def start(self, *args, **keywords):
        return subprocess.Popen([self.flyrec.path, "record", "--stderr", *without_kernel(args)],
                                cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, text=True, **keywords)

    def report(self, name="trace.dat"):
        return self.stock("report", "-t", "-i", self.folder / name).stdout

    def events(self, name="trace.dat"):
        return [Event(*match.groups()) for match in LINE.finditer(self.report(name))]

    def texts(self, kind, name="trace.dat"):
        return [event.text for event in self.events(name) if event.name == kind]


def verdict(result):
    """How many events were stored, and how many lost."""
    found = re.search(r"(\d+) events? in .*, (\d+|none) lost", result.stderr)
    return int(found[1]), int(found[2].replace("none", "0"))


def added_ends(flyrec, path):
    """How many events the recorder added for calls that were left open, as by a lost return."""
    return flyrec("report", "-F", "thread_end", path, status=None).stdout.count(" thread_end:")


def call_paths(events, may_stay_open=False):
    """For each thread, each call as "outer/inner". Fails unless calls and returns pair up."""
    stacks, paths, suspended = defaultdict(list), defaultdict(list), {}
    for event in events:
        stack = stacks[event.pid]
        if event.name == "py_call":
            stack.append(event.text)
            paths[int(event.pid)].append("/".join(text.split(" module=")[0] for text in stack))
        elif event.name == "py_return":
            assert stack.pop() == event.text
        elif event.name == "py_suspend":
            suspended[event.text] = stack.pop()
        elif event.name == "py_resume":
            stack.append(suspended.pop(event.text))
    assert may_stay_open or not any([*stacks.values(), suspended])
    return paths
