# SPDX-License-Identifier: MIT
"""Calls that have not returned last until the recording, or their process, ends."""
import json
import os

import pytest

from harness.perfetto import export

PYTHON = "--python", "--python-include", "__main__", "/usr/bin/python3", "-c"
# After its last event, it prints how long that call has lasted.
HUNG = """
import time
def stuck():
    began = time.monotonic_ns()
    time.sleep(0.3)
    print(time.monotonic_ns() - began, flush=True)
    input()
def outer(): stuck()
outer()"""


def python_rows(flyrec, path, *flags):
    summary = json.loads(flyrec("summary", "--json", *flags, path).stdout)
    return {row["name"].partition(".")[2]: row for row in summary["python"]}


def record_hang(record, flyrec, *flags):
    """Leaves trace.dat and saved.dat. Returns a time that stuck() is known to have lasted."""
    name = f"hang-{os.getpid()}"
    with record.start("--session", name, *flags, *PYTHON, HUNG) as recorder:
        least = int(recorder.stdout.readline())
        flyrec("session", "save", name, "-o", record.folder / "saved.dat")
        flyrec("session", "stop", name)
        recorder.communicate()
    return least


def test_a_hang_is_shown_everywhere(record, flyrec):
    least = record_hang(record, flyrec)
    path = record.folder / "trace.dat"
    rows = python_rows(flyrec, path)
    stuck, outer = rows["stuck"], rows["outer"]
    assert stuck["own"] == stuck["max"] >= least and stuck["unfinished"] == stuck["count"] == 1
    assert outer["own"] == outer["total"] - stuck["total"]
    assert "__main__.stuck (1 open)" in flyrec("summary", path).stdout
    assert "      __main__.stuck (open)\n" in flyrec("summary", "--tree", path).stdout

    explained = json.loads(flyrec("explain", "--json", "--span", "outer", path).stdout)
    assert explained["subject"]["total"] == outer["total"]
    assert explained["calls"][0] == {"type": "python", "name": "__main__.stuck", "count": 1,
                                     "own": stuck["own"], "unfinished": True}
    found = export(flyrec, record.folder, path, end="select end_ts from trace_bounds",
                   stuck="select ts, dur from slice where name = 'stuck'")
    assert found == {"end": [[stuck["to"]]], "stuck": [[stuck["from"], -1]]}

    assert least <= python_rows(flyrec, record.folder / "saved.dat")["stuck"]["max"] < stuck["max"]
    until = f"{stuck['from'] + 1000}ns"
    assert python_rows(flyrec, path, "--to", until)["stuck"]["max"] == 1000


@pytest.mark.parametrize("command, keeps_end", [
    (["convert", "--file-version", "6"], True), (["split"], True), (["split", "-e", "3"], False)])
def test_a_copy_has_the_end_only_if_it_has_the_last_events(record, flyrec, command, keeps_end):
    least = record_hang(record, flyrec)
    flyrec(*command, "-i", "trace.dat", "-o", "copy", cwd=record.folder)
    (copy,) = record.folder.glob("copy*")
    assert (python_rows(flyrec, copy)["outer"]["max"] >= least) == keeps_end


def test_a_flight_recorders_save_ends_at_its_trigger(record, flyrec):
    least = record_hang(record, flyrec, "--last", "1min")
    assert python_rows(flyrec, record.folder / "saved.dat")["stuck"]["max"] >= least


def test_a_call_ends_with_its_process(record, flyrec):
    source = "import os\ndef dies(): os._exit(0)\nos.fork() or dies()\nos.wait(), input()"
    name, path = f"dies-{os.getpid()}", record.folder / "saved.dat"
    with record.start("--session", name, *PYTHON, source) as recorder:
        while not path.exists() or not record.texts("thread_end", "saved.dat"):
            flyrec("session", "save", name, "-o", path, status=None)
            assert recorder.poll() is None
        recorder.communicate("\n")
    (end,) = (event for event in record.events() if event.name == "thread_end")
    dies = python_rows(flyrec, record.folder / "trace.dat")["dies"]
    assert (dies["to"], dies["unfinished"]) == (int(end.ts.replace(".", "")), 1)
    assert export(flyrec, record.folder, record.folder / "trace.dat",
                  dies="select dur from slice where name = 'dies'") == {"dies": [[dies["max"]]]}


def test_a_call_that_may_have_returned_without_the_hook_is_not_open(record, flyrec):
    record(*PYTHON, "import sys\ndef a(): pass\ndef b(): sys.setprofile(None)\na(), b()")
    assert list(python_rows(flyrec, record.folder / "trace.dat")) == ["a"]
