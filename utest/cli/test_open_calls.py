# SPDX-License-Identifier: MIT
"""Calls that have not returned last until the recording, or their process, ends."""
import json
import os
import re
import signal
import time

import pytest

from harness.perfetto import export
from harness.programs import BUILD, ROOT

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


def record_hang(record, flyrec, *flags, source=HUNG):
    """Leaves trace.dat and saved.dat. Returns a time that stuck() is known to have lasted."""
    name = f"hang-{os.getpid()}"
    with record.start("--session", name, *flags, *PYTHON, source) as recorder:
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


# It prints as HUNG does, with a thread and three tasks stuck too.
DEADLOCKED = """
import asyncio, os, threading, time
lock, arrived = threading.Lock(), threading.Semaphore(0)
def waits(): arrived.release(), lock.acquire()
def worker(): waits()
async def inner(): await asyncio.Event().wait()
async def stuck(): await inner()
def blocks():
    began = time.monotonic_ns()
    time.sleep(0.3)
    print(time.monotonic_ns() - began, flush=True)
    os.read(0, 1), os._exit(0)
async def main():
    tasks = [asyncio.create_task(stuck()) for _ in range(2)]
    asyncio.get_running_loop().call_soon(blocks)
    await asyncio.wait(tasks)
lock.acquire()
threading.Thread(target=worker).start()
arrived.acquire()
asyncio.run(main())"""


def open_calls(found):
    return sorted((call["async"], call["count"], " ".join(call["stack"]).replace("__main__.", ""))
                  for call in found.get("open_calls", []))


def test_bare_explain_says_where_each_thread_and_task_hangs(record, flyrec):
    least, path = record_hang(record, flyrec, source=DEADLOCKED), record.folder / "saved.dat"
    found = json.loads(flyrec("explain", "--json", path).stdout)
    assert found["subject"]["unfinished"] and found["subject"]["total"] >= least
    assert open_calls(found) == [(False, 1, "blocks <module>"), (False, 1, "waits worker"),
                                 (True, 1, "main"), (True, 2, "inner stuck")]
    assert all(call["longest"] >= least for call in found["open_calls"])
    assert re.match(r"python3 had not ended after .*\. It had been in __main__.blocks for .*\. "
                    r"Also open: __main__.waits, ", found["sentence"])
    assert re.search(r"2 tasks of python3 \(pid \d+\): __main__.inner < __main__.stuck\n",
                     flyrec("explain", path).stdout)

    summary = json.loads(flyrec("summary", "--json", path).stdout)
    assert summary["window"]["to"] == found["subject"]["to"]
    since_first_event = flyrec("explain", "--from", f"{summary['window']['from']}ns", path).stdout
    length = re.match(r"python3 had not ended after (\S+ \w+)\.", since_first_event)[1]
    assert f" events over {length}\n" in flyrec("summary", path).stdout


def test_a_program_has_not_ended_while_any_of_its_threads_hangs(record, flyrec):
    source = HUNG.replace("\nouter()", """
import threading
threading.Thread(target=outer).start()""").replace(
        "    began =", "    threading.main_thread().join()\n    began =")
    least = record_hang(record, flyrec, source=source)
    found = json.loads(flyrec("explain", "--json", record.folder / "saved.dat").stdout)
    assert found["subject"]["unfinished"] and found["subject"]["total"] >= least
    assert " Still open: __main__.stuck." in found["sentence"]
    assert "It spent" not in found["sentence"]


@pytest.mark.parametrize("ending, says_where", [("pass", False), ("os._exit(0)", True)])
def test_a_program_that_exits_with_calls_open_has_ended(record, flyrec, ending, says_where):
    record(*PYTHON, f"""
import os, threading
started = threading.Event()
def idles(): started.set(), threading.Event().wait()
def last(): {ending}
threading.Thread(target=idles, daemon=True).start()
started.wait(), last()""")
    found = json.loads(flyrec("explain", "--json", record.folder / "trace.dat").stdout)
    assert "unfinished" not in found["subject"] and (False, 1, "idles") in open_calls(found)
    assert ("It ended in __main__.last, after" in found["sentence"]) == says_where


def test_the_file_has_the_commands_start_and_end(record, flyrec):
    source = f"""if True:
        import sys, time
        sys.path[:0] = "{ROOT}/lib/python", "{BUILD}/python"
        import flyrec
        with flyrec.span("load"): pass
        time.sleep(0.2), print(flush=True), input()"""
    name = f"quiet-{os.getpid()}"
    with record.start("--session", name, "--preset", "spans", PYTHON[3], "-Bc", source) as ran:
        ran.stdout.readline()
        flyrec("session", "save", name, "-o", record.folder / "saved.dat")
        ran.communicate("\n")
    for file, words in ("saved.dat", "had not ended after"), ("trace.dat", "took"):
        found = json.loads(flyrec("explain", "--json", record.folder / file).stdout)
        assert re.match(rf"python3 {words} \d", found["sentence"])
        assert found["subject"]["total"] >= 200000000


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(") ")[2][0]


def test_ctrl_c_is_explained_though_python_exits_before_the_recorder_acts(record, flyrec):
    source = """if True:
        import os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def stuck():
            time.sleep(0.1), print(os.getpid(), flush=True)
            while True: time.sleep(0.01)
        stuck()"""
    name = f"interrupted-{os.getpid()}"
    with record.start("--session", name, *PYTHON, source, start_new_session=True) as recorder:
        python = int(recorder.stdout.readline())
        # A save has the recorder look for a signal.
        flyrec("session", "save", name, "-o", record.folder / "saved.dat")
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        os.killpg(recorder.pid, signal.SIGINT)
        while state_of(python) != "Z":
            time.sleep(0.01)
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate()
    path = record.folder / "trace.dat"
    assert "unfinished" not in python_rows(flyrec, path)["stuck"]
    found = json.loads(flyrec("explain", "--json", path).stdout)
    assert ", when it was interrupted. It had been in __main__.stuck for " in found["sentence"]


def test_a_command_without_events_is_explained_by_the_python_that_it_ran(record, flyrec):
    path = record.folder / "trace.dat"
    ran = record(*PYTHON[:3], "sh", "-c", "/usr/bin/python3 -c 'import os; print(os.getpid())'; :")
    assert json.loads(flyrec("explain", "--json", path).stdout)["subject"]["pid"] == int(ran.stdout)
    assert "The recorded command, sh, has no events here" in flyrec("explain", path).stdout

    record(*PYTHON[:3], "true", status=1)
    refused = flyrec("explain", path, status=None)
    assert refused.returncode and "no event of the recorded command" in refused.stderr
