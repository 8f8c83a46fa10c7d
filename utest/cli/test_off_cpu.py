# SPDX-License-Identifier: MIT
"""Off-CPU time by stack, in `summary` and in `export --format folded`."""
import json
import os
import random
import re
from collections import Counter

import pytest

from harness.kernel import Kernel

FUNCTIONS = ["trace_event_raw_event_sched_switch", "trace_event_raw_event_kmalloc", "__schedule",
             "schedule", "schedule_timeout", "pipe_read", "do_nanosleep", "__x64_sys_read",
             "kthread", "end"]
ADDRESSES = {name: 0x10000 * number for number, name in enumerate(FUNCTIONS, 1)}
SCHEDULER = "trace_event_raw_event_sched_switch __schedule schedule "


class Stacks(Kernel):
    def __init__(self, **layout):
        super().__init__(**layout)
        self.kernel_stack, self.user_stack = (
            self.add_format("ftrace", name, ["unsigned long caller[8]"], '""')
            for name in ("kernel_stack", "user_stack"))
        self.symbols.update({address: name for name, address in ADDRESSES.items()})

    def stack(self, pid, names, inner=SCHEDULER):
        return self.kernel_stack(pid, caller=[ADDRESSES[name] for name in (inner + names).split()])


def folded(flyrec, path, *options):
    lines = flyrec("export", "--format", "folded", "--stacks", "off-cpu", *options, path).stdout
    return {stack: int(time) for stack, time in (row.rsplit(" ", 1) for row in lines.splitlines())}


def table(flyrec, path, *options):
    return json.loads(flyrec("summary", "--json", *options, path).stdout).get("off_cpu", [])


@pytest.mark.parametrize("layout", [{}, {"big_endian": True, "long_size": 4}])
def test_the_time_until_a_task_runs_goes_to_its_stack(flyrec, tmp_path, layout):
    trace = Stacks(**layout)
    read = "schedule_timeout pipe_read __x64_sys_read"
    trace.add({
        100: trace.switch(1, 0), 101: trace.stack(1, read),
        102: trace.user_stack(1, caller=[0x20, 0x10]),
        150: trace.wake(0, 1), 151: trace.stack(0, "end", inner=""), 200: trace.switch(0, 1),
        300: trace.switch(1, 0), 301: trace.stack(1, read), 302: trace.user_stack(1, caller=[0x30]),
        600: trace.switch(0, 1),
        610: trace.other(1), 611: trace.stack(1, "do_nanosleep", inner=""),
        700: trace.switch(1, 0), 800: trace.switch(0, 1),
        900: trace.switch(1, 0, state=0), 901: trace.stack(1, "do_nanosleep"),
        902: trace.user_stack(1), 950: trace.switch(0, 1)})
    path = trace.write(tmp_path / "a.dat")
    assert folded(flyrec, path) == {"one;0x10;0x20;__x64_sys_read;pipe_read;schedule_timeout": 100,
                                    "one;0x30;__x64_sys_read;pipe_read;schedule_timeout": 300,
                                    "one;do_nanosleep": 50}
    assert [[row[key] for key in ("name", "stack", "count", "total", "max", "from", "to")]
            for row in table(flyrec, path)] == [
        ["one: pipe_read in read", read.replace(" ", " < "), 2, 400, 300, 300, 600],
        ["one: preempted", "do_nanosleep", 1, 50, 50, 900, 950]]
    assert re.search(r"one: pipe_read in read +2 +400 ns +300 ns\n +schedule_timeout < pipe_read",
                     flyrec("summary", path).stdout)


@pytest.mark.parametrize("shift", [-2, 2])
def test_another_instance_may_have_the_stack_before_or_after(flyrec, tmp_path, shift):
    trace = Stacks()
    trace.add({50: trace.other(1), 51: trace.stack(1, "end", inner=""),
               100: trace.switch(1, 2), 200: trace.switch(2, 1), 300: trace.switch(1, 2),
               700: trace.switch(2, 1)})
    trace.add({100 + shift: trace.stack(1, "pipe_read"),
               200 + shift: trace.stack(2, "do_nanosleep"),
               300 + shift: trace.stack(1, "end", "trace_event_raw_event_kmalloc __schedule ")},
              buffer=trace.add_instance("b"))
    assert folded(flyrec, trace.write(tmp_path / "a.dat")) == {
        "one;pipe_read": 100, "two;do_nanosleep": 100}


def test_nothing_is_counted_across_a_loss(flyrec, tmp_path):
    trace = Stacks()
    trace.add({100: trace.switch(1, 0), 101: trace.stack(1, "pipe_read"), 200: trace.switch(0, 1),
               300: trace.switch(1, 0), 301: trace.stack(1, "do_nanosleep")})
    trace.top.cpu(0).new_page(500, lost=3)
    trace.add({500: trace.stack(1, "end"), 550: trace.wake(0, 1), 600: trace.switch(0, 1),
               700: trace.switch(1, 0), 800: trace.switch(0, 1)})
    assert folded(flyrec, trace.write(tmp_path / "a.dat")) == {"one;pipe_read": 100}


def test_a_kernel_thread_that_waits_for_work_comes_last(flyrec, tmp_path):
    trace = Stacks()
    trace.add({100: trace.switch(2, 1), 101: trace.stack(2, "schedule_timeout kthread"),
               200: trace.switch(1, 0), 201: trace.stack(1, "pipe_read"), 210: trace.switch(0, 1),
               9000: trace.switch(1, 2)})
    path = trace.write(tmp_path / "a.dat")
    assert [row["total"] for row in table(flyrec, path)] == [10, 8900]
    assert [row["total"] for row in table(flyrec, path, "--task", "two")] == [8900]


def test_a_real_recording_agrees_with_trace_cmd(flyrec, stock, shared):
    path = shared / "traces/causes/off-cpu-stacks.dat"
    expected, left, tasks = Counter(), {}, {"226": "offcpu", "231": "backend"}
    for seconds, ns, prev, following, frames in re.findall(
            r" (\d+)\.(\d{9}): sched_switch:.*?:(\d+) \[.*?:(\d+) \[.*\n.*\n((?:=> .*\n)+)",
            stock("report", "-t", "-i", path).stdout):
        left[prev] = int(seconds + ns), " < ".join(re.findall(r"=> (\S+)", frames))
        if following in tasks and following in left:
            since, stack = left[following]
            expected[tasks[following], re.sub("^.*__schedule < (schedule < )?", "", stack)] += (
                int(seconds + ns) - since)
    rows, found = table(flyrec, path), Counter()
    for row in rows:
        found[row["name"].split(":")[0], row["stack"]] += row["total"]
    assert {key: time for key, time in found.items() if key[0] in tasks.values()} == expected
    assert [row["name"] for row in rows[:2]] == [
        "offcpu: pipe_read in read", "backend: do_nanosleep in clock_nanosleep"]
    assert sum(folded(flyrec, path).values()) == sum(found.values())


def test_two_runs_are_matched_whatever_their_user_addresses(flyrec, tmp_path):
    paths = []
    for scale in 1, 3:
        trace = Stacks()
        trace.add({100: trace.switch(1, 0), 101: trace.stack(1, "pipe_read"),
                   102: trace.user_stack(1, caller=[scale]),
                   100 + scale * 10**7: trace.switch(0, 1)})
        paths.append(trace.write(tmp_path / f"{scale}.dat"))
    assert re.search(r"one: pipe_read.* 10.0 ms.* 30.0 ms", flyrec("diff", *paths).stdout)


def test_stacks_in_any_order_add_up_to_no_more_than_the_time_off_a_cpu(flyrec, tmp_path):
    chance, trace = random.Random(int(os.environ.get("FLYREC_TEST_SEED", "1"))), Stacks()
    buffers, running = [trace.top] * 5 + [trace.add_instance("b")], [0, 0]
    for ts in range(1, 5000):
        cpu = chance.randrange(2)
        pid, stream = chance.randrange(4), chance.choice(buffers).cpu(cpu)
        if not chance.randrange(500):
            stream.new_page(ts, lost=1)
        if chance.randrange(3):
            names = " ".join(chance.choices(FUNCTIONS, k=chance.randrange(5)))
            event = chance.choice([trace.stack(pid, names), trace.stack(pid, names, inner=""),
                                   trace.user_stack(pid, caller=[pid]), trace.wake(0, pid, cpu)])
            stream.event(ts, event[:chance.choice([8, 20, None, None])])
        elif pid not in running:
            trace.add({ts: trace.switch(running[cpu], pid, chance.randrange(3))}, cpu)
            running[cpu] = pid
    path = trace.write(tmp_path / "a.dat")
    summary = json.loads(flyrec("summary", "--json", "--html", tmp_path / "a.html", path).stdout)
    total = sum(row["total"] for row in summary["off_cpu"])
    assert 0 < total == sum(folded(flyrec, path).values()) <= sum(
        row["total"] - row["running"] for row in summary["thread_states"])
