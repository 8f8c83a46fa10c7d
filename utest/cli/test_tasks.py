# SPDX-License-Identifier: MIT
"""Each task's process, and pids that are used more than once."""
import json
import re

import pytest

from harness.kernel import Kernel
from harness.perfetto import export
from harness.tracegen import Id

PROCESSES, EARLIER_TASKS = 0xf10a, 0xf10b
THREADS = """select tid, thread.name, pid, process.name,
    (select count(*) from sched where sched.utid = thread.utid)
    from thread left join process using (upid) where tid >= 7 order by tid, utid"""
OWNERS = """select slice.name, thread.name, dur from slice
    join thread_track on thread_track.id = track_id join thread using (utid) order by ts"""
ZOMBIE, SECOND = 16, 1_000_000_000


def run(trace, ts, pid, name, state=1):
    trace.tasks[pid] = name
    trace.add({ts: trace.switch(1, pid), ts + 10: trace.other(pid, text=name),
               ts + 20: trace.switch(pid, 1, state)})


def three_lives():
    """Pid 7 is a process with a thread, then a thread of task 1, then a process again."""
    trace = Kernel()
    run(trace, 100, 7, "first")
    run(trace, 200, 8, "helper")
    run(trace, 1100, 7, "second")
    run(trace, 2100, 7, "third")
    run(trace, 2200, 7, "third")
    trace.add_option(PROCESSES, b"1 1\n7 7\n8 7\n")
    trace.add_option(EARLIER_TASKS, b"7 2000 1 second\n7 1000 7 first\n")
    return trace


def names(result):
    return re.findall(r"(\w+)-7 .* other:", result.stdout)


@pytest.mark.parametrize("offset", [0, 5000])
def test_each_task_of_a_pid_has_its_own_name(flyrec, stock, tmp_path, offset):
    trace = three_lives()
    trace.add_option(Id.OFFSET, str(offset))
    path = trace.write(tmp_path / "t.dat")
    lives = ["first", "second", "third", "third"]
    assert names(flyrec("report", path)) == lives
    assert names(flyrec("report", "--from", f"{offset + 1050}ns", path)) == lives[1:]
    assert names(flyrec("report", "-F", 'other: COMM == "second"', path)) == ["second"]
    assert names(stock("report", path)) == ["third"] * 4
    assert re.findall(r'"comm": ?"(\w+)"', flyrec(
        "export", "--format", "jsonl", "-F", "other: common_pid == 7", path).stdout) == lives
    rows = json.loads(flyrec("summary", "--json", path).stdout)["cpu_time"]
    assert sorted(row["name"] for row in rows if row["pid"] == 7) == lives[:3]
    flyrec("convert", "--file-version", "6", "-i", path, "-o", tmp_path / "v6.dat")
    assert names(flyrec("report", tmp_path / "v6.dat")) == lives


def test_perfetto_has_a_thread_for_each_task_that_the_file_lists(flyrec, tmp_path):
    found = export(flyrec, tmp_path, three_lives().write(tmp_path / "t.dat"), threads=THREADS)
    assert found["threads"] == [[7, "first", 7, "first", 1], [7, "second", 1, "one", 1],
                                [7, "third", 7, "third", 2], [8, "helper", 7, "first", 1]]


def test_slices_and_counters_stay_with_their_task(flyrec, tmp_path):
    trace = Kernel()
    trace.tasks[7] = "second"
    trace.add({100: trace.begin(7, name=1), 110: trace.marker(7, "C|7|queue|1"),
               1100: trace.begin(7, name=2), 1110: trace.marker(7, "C|7|queue|2"),
               1120: trace.end(7, name=2)})
    trace.add_option(EARLIER_TASKS, b"7 1000 7 first\n")
    found = export(flyrec, tmp_path, trace.write(tmp_path / "t.dat"), slices=OWNERS, counters="""
        select process.name, value from counter join process_counter_track t on t.id = track_id
        join process using (upid) order by ts""")
    assert found["slices"] == [["a", "first", 0], ["b", "second", 20]]
    assert found["counters"] == [["first", 1], ["second", 2]]


@pytest.mark.parametrize("has_births", [True, False])
def test_perfetto_learns_of_reuse_from_the_events(flyrec, tmp_path, has_births):
    trace = Kernel()
    run(trace, 100, 7, "first", ZOMBIE)
    if has_births:
        trace.add({20 * SECOND: trace.newtask(1, pid=7, clone_flags=0x10000)})
    run(trace, 30 * SECOND, 7, "second")
    found = export(flyrec, tmp_path, trace.write(tmp_path / "t.dat"), threads=THREADS)
    assert found["threads"] == [[7, "first", 7, "first", 1],
                                [7, "second", *((1, "one") if has_births else (7, "second")), 1]]


def test_a_name_that_was_learnt_does_not_pass_to_a_new_task(flyrec, tmp_path):
    trace = Kernel()
    born = trace.add_format("sched", "sched_wakeup_new",
                            ["char comm[16]", "pid_t pid", "int prio"], '""')
    trace.add({100: born(1, pid=7, comm="one"), 110: trace.other(7),
               200: born(2, pid=7, comm="two"), 210: trace.other(7)})
    assert names(flyrec("report", trace.write(tmp_path / "t.dat"))) == ["one", "two"]
