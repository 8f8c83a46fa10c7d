# SPDX-License-Identifier: MIT
"""What the tables of Documentation/tables.md hold. They are read through `query`."""
import collections
import json
import pathlib
import re

import pytest

from harness.profiles import Sampled
from harness.scheduler import BLOCKED, DEAD, HARDIRQ, RUNNABLE, US, Scheduler, rt
from harness.tracegen import UNCOUNTED, Id, Trace, field_line

TRACES = pathlib.Path(__file__).parent.parent / "traces"
MANUAL = TRACES.parent.parent / "Documentation/tables.md"
STATES = "running", "runnable", "sleeping", "blocked"
SECTIONS = {"syscall": "syscalls", "irq": "interrupts", "softirq": "interrupts", "span": "spans",
            "function": "functions", "python": "python"}


@pytest.fixture
def ask(flyrec, tmp_path):
    """The rows of a query of some traces, which may not have been written yet, as tuples."""
    def run(sql, *traces, options=()):
        paths = [trace.write(tmp_path / f"{at}.dat") if isinstance(trace, Trace) else trace
                 for at, trace in enumerate(traces)]
        result = flyrec("query", "--json", *options, *(f"-i{path}" for path in paths), sql)
        return [tuple(row.values()) for row in json.loads(result.stdout)]
    return run


def two_threads():
    trace = Scheduler({10: "main", 11: ("worker", rt(50))})
    trace.switch(100, 0, 10)
    trace.fork(110, 0, 11, 1, is_thread=True)
    trace.switch(120, 1, 11)
    trace.switch(130, 0, 0, BLOCKED)
    trace.wake(150, 1, 10, 0)
    trace.switch(155, 0, 10)
    trace.switch(160, 1, 0)
    trace.irq(170, 0, "disk")
    trace.wake(171, 0, 11, 0, HARDIRQ)
    trace.irq(172, 0)
    trace.switch(175, 0, 11, RUNNABLE)
    trace.switch(190, 0, 10, DEAD)
    trace.marker(200, 0, "the last event")
    return trace


def test_a_threads_states_follow_each_other_and_name_their_wakers(ask):
    assert ask("""select pid, ts / 1000, dur / 1000, state, cpu, waker_comm, waker_irq, cut
                  from thread_state order by pid, ts""", two_threads()) == [
        (10, 100, 30, "running", 0, None, None, None),
        (10, 130, 20, "blocked", None, "worker", None, None),
        (10, 150, 5, "runnable", 0, "worker", None, None),
        (10, 155, 20, "running", 0, None, None, None),
        (10, 175, 15, "runnable", 0, None, None, None),
        (10, 190, 10, "running", 0, None, None, "open"),
        (11, 110, 10, "runnable", 1, "main", None, None),
        (11, 120, 40, "running", 1, None, None, None),
        (11, 160, 11, "sleeping", None, None, "irq 9 disk", None),
        (11, 171, 4, "runnable", 0, None, "irq 9 disk", None),
        (11, 175, 15, "running", 0, None, None, None)]


def test_a_priority_that_no_event_tells_is_null(ask):
    trace = Trace()
    switch = trace.add_format("flyrec", "task_switch", ["u32 state"], '""')
    trace.top.cpu(0).event(1000, switch(10, state=0)).event(3000, switch(10, state=3))
    assert ask("select dur, state, priority from thread_state", trace) == [(2000, "running", None)]
    assert ask("select distinct pid, priority from thread_state order by 1", two_threads()) == [
        (10, 120), (11, rt(50))]


def test_a_task_has_its_process_parent_birth_and_exit(ask):
    assert ask("select * from task order by pid", two_threads()) == [
        (10, 10, "main", None, None, None), (11, 10, "worker", 10, 110 * US, 190 * US)]


def test_a_pid_that_is_used_twice_is_two_tasks(ask):
    trace = Scheduler({10: "shell", 11: "first"})
    trace.switch(100, 0, 10)
    for at, name in (110, "first"), (210, "second"):
        trace.tasks[11] = name
        trace.fork(at, 0, 11, 1)
        trace.switch(at + 10, 1, 11)
        trace.switch(at + 20, 1, 0, DEAD)
    assert ask("select comm, start_ts / 1000, end_ts / 1000 from task where pid = 11 order by 2",
               trace) == [("first", 110, 130), ("second", 210, 230)]


def nested_spans():
    trace = Scheduler({10: "server"})
    trace.switch(100, 0, 10)
    trace.begin(110, 0, "request")
    trace.begin(120, 0, "load")
    trace.syscall(125, 0, "read")
    trace.request(126, 0, "issue")
    trace.request(134, 1, "complete")
    trace.syscall(135, 0, "read", "exit")
    trace.end(140, 0)
    trace.end(150, 0)
    trace.begin(160, 0, "hung")
    trace.syscall(170, 0, "futex")
    trace.marker(200, 1, "the last event")
    return trace


def test_slices_nest(ask):
    assert ask("""select s.kind, s.name, s.pid, s.dur / 1000, s.own / 1000, s.depth, p.name as up,
                         s.bytes, s.cut
                  from slice s left join slice p on p.id = s.parent order by s.ts""",
               nested_spans()) == [
        ("span", "request", 10, 40, 20, 0, None, None, None),
        ("span", "load", 10, 20, 20, 1, "request", None, None),
        ("syscall", "read", 10, 10, None, 2, "load", None, None),
        ("block", "8,0 write", None, 8, None, 0, None, 4096, None),
        ("span", "hung", 10, 40, 40, 0, None, None, "open"),
        ("syscall", "futex", 10, None, None, 1, "hung", None, "open")]


def test_a_slice_keeps_its_id_whichever_kind_is_asked_for(ask):
    columns = "select id, parent from slice where "
    assert (ask(columns + "kind = 'syscall'", nested_spans())
            == ask(columns + "kind || '' = 'syscall'", nested_spans()))


def test_no_duration_reaches_across_a_loss(ask):
    trace = Scheduler({10: "server"})
    trace.switch(100, 0, 10)
    trace.begin(110, 0)
    trace.switch(120, 0, 0)
    trace.top.cpu(0).new_page(300 * US, lost=7)
    trace.switch(300, 0, 10)
    trace.end(310, 0)
    assert ask("select dur, cut from slice", trace) == [(None, "loss")]
    assert ask("select dur, cut from thread_state where state = 'sleeping'", trace) == [
        (None, "loss")]
    assert ask("select * from loss", trace) == [(120 * US, 180 * US, 0, 7, "gap", "")]


def test_the_counts_of_losses_add_up_to_the_kernels(ask):
    trace = Scheduler({10: "server"})
    trace.switch(100, 0, 10)
    for at, lost in (200, 7), (300, UNCOUNTED):
        trace.top.cpu(0).new_page(at * US, lost)
        trace.marker(at, 0, "after a gap")
    trace.add_option(Id.CPUSTAT, "CPU: 0\noverrun: 20\ndropped events: 1\n")
    assert ask("select kind, count, instance from loss order by 1, 2", trace) == [
        ("dropped", 1, None), ("gap", None, ""), ("gap", 7, ""), ("overwritten", 13, None)]
    assert not ask("select * from loss where kind = 'overwritten'", trace,
                   options=["--from", "0.00025"])


def test_counters(ask):
    trace = Scheduler({10: "server"})
    trace.switch(100, 0, 10)
    trace.marker(110, 0, "C|10|queue|3")
    trace.marker(120, 0, "C|10|queue|2.5")
    assert ask("select ts / 1000, cpu, comm, name, value from counter", trace) == [
        (110, None, "server", "queue", 3), (120, None, "server", "queue", 2.5)]


def test_a_samples_stack_runs_from_the_outermost_frame(ask):
    trace = Sampled({10: "app"})
    trace.sample(100, 10, "parse < main")
    trace.sample(2000, 10, "read < main", "vfs_read < do_syscall_64")
    assert ask("select function, mode, json_array_length(stack), stack ->> 0, stack ->> 2 "
               "from sample", trace) == [("parse", "user", 2, "main", None),
                                         ("vfs_read", "kernel", 4, "main", "do_syscall_64")]


def test_a_condition_does_not_lose_a_name_that_an_earlier_event_told(ask):
    trace = Scheduler({10: "listed", 11: "unlisted"})
    trace.switch(100, 0, 10)
    trace.wake(110, 0, 11, 1)
    trace.current[1] = 11
    del trace.tasks[11]
    for at in range(200, 20000, 2):
        trace.marker(at, 1 if at % 5000 == 0 else 0, "x")
    everything = ask("select ts, cpu, comm from print", trace)
    assert {comm for _, _, comm in everything} == {"listed", "unlisted"}
    assert ask(f"select ts, cpu, comm from print where ts >= {7000 * US}", trace) == [
        row for row in everything if row[0] >= 7000 * US]
    assert ask("select ts, cpu, comm from print where cpu = 1", trace) == [
        row for row in everything if row[1] == 1]


def one_event(system, name, declarations, **values):
    trace = Trace()
    trace.top.cpu(0).event(1000, trace.add_format(system, name, declarations, '""')(1, **values))
    return trace


def test_files_with_different_fields_share_a_table(ask):
    old = one_event("x", "e", ["int n", "int gone", "int id"], n=-1, gone=2, id=3)
    new = one_event("x", "e", ["u64 n", "char id[4]", "int pid"], n=2**40, id="ab", pid=5)
    assert ask("select n, gone, id, id_2, field_pid from e order by file", old, new) == [
        (-1, 2, 3, None, None), (2**40, None, None, "ab", 5)]


def test_unsigned_fields_of_two_sizes_stay_unsigned(ask):
    narrow = one_event("x", "e", ["u32 n"], n=2**32 - 1)
    wide = one_event("x", "e", ["u64 n"], n=2**64 - 1)
    assert ask("select n from e order by file", narrow, wide) == [(2**32 - 1,), (2**64 - 1,)]


def test_fields_that_overlap_cannot_take_all_memory(flyrec, tmp_path):
    trace = Trace()
    wide = trace.add_format("x", "wide", ["u8 bytes[4000]"], '""')
    copies = "".join(field_line(f"u8 copy{n}[4000]", 8, 4000, False) for n in range(100))
    wide.text = wide.text.replace("\nprint fmt", copies + "\nprint fmt")
    for n in range(200):
        trace.top.cpu(0).event(n, wide(1))
    result = flyrec("query", "select * from wide", trace.write(tmp_path / "wide.dat"), status=1)
    assert "200 rows of the table wide take over 256 MiB" in result.stderr


def test_events_that_share_a_name_get_their_systems(ask):
    traces = (one_event("a", "e", ["int n"], n=1), one_event("b", "E", ["int n"], n=2),
              one_event("c", "task", ["int n"], n=3))
    assert ask("select a_e.n, b_E.n as b, c_task.n as c from a_e, b_E, c_task", *traces) == [
        (1, 2, 3)]


def test_text_is_always_utf8(ask):
    trace = one_event("x", "e", ["char text[8]"], text=b"a\xffb\xc3\xa9\xc3")
    assert ask("select hex(text) from e", trace) == [("a\ufffdbé\ufffd".encode().hex().upper(),)]


def check_against_summary(flyrec, ask, path):
    summary = json.loads(flyrec("summary", "--json", "--rows", "all", path).stdout)
    states, slices = collections.Counter(), collections.Counter()
    for row in summary.get("thread_states", []):
        states.update({(row["pid"], state): row.get(state) or 0 for state in STATES})
    found = ask("select pid, state, sum(dur) from thread_state group by 1, 2", path)
    assert +states == {(pid, state): total for pid, state, total in found if total}
    for kind, count in ask("select kind, count(dur) from slice group by 1", path):
        if kind in SECTIONS:
            slices[SECTIONS[kind]] += count
    assert +slices == +collections.Counter({
        section: sum(row["count"] for row in summary.get(section, []))
        for section in SECTIONS.values()})
    assert ask("select total(count) from loss where kind = 'gap'", path) == [(summary["lost"],)]
    assert states or slices


@pytest.mark.parametrize("name", ["mixed.dat", "released/1-python.dat", "released/1-spans.dat"])
def test_totals_are_those_of_the_summary(flyrec, ask, name):
    check_against_summary(flyrec, ask, TRACES / name)


@pytest.mark.parametrize("name", ["kinds/lost", "kinds/function_graph", "kinds/instances",
                                  "causes/inversion", "causes/off-cpu"])
def test_totals_of_other_machines_are_those_of_the_summary(flyrec, ask, shared, name):
    check_against_summary(flyrec, ask, shared / f"traces/{name}.dat")


@pytest.mark.parametrize("table", ["thread_state", "slice", "task", "counter", "sample", "loss"])
def test_the_manual_names_every_column(ask, table):
    section = re.search(f"## {table}\n(.*?)\n## ", MANUAL.read_text(), re.S)[1]
    columns = ask(f"select name from pragma_table_info('{table}')", two_threads())
    assert columns and not [name for name, in columns if f"`{name}`" not in section]
