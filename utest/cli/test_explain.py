# SPDX-License-Identifier: MIT
"""`explain`: recordings with known causes, and generated ones whose figures are exact."""
import json
import re
import shlex

import pytest

from harness.explanations import cause, explain_fixture, notes, parts  # noqa: F401
from harness.kernel import HOSTILE_NAMES
from harness.programs import measured
from harness.scheduler import (ASLEEP, BLOCKED, DEAD, HARDIRQ, IDLE, IRQS_OFF, NEED_RESCHED, NMI,
                               RUNNABLE, SOFTIRQ, STOPPED, US, Scheduler, rt)

MS = 1000 * US
NET_RX = 3


@pytest.mark.parametrize("name, args, kind, culprit, ms, words", [
    ("inversion", "--span request", "preempted", "hog", 150,
     "request took 151 ms. It waited on a futex for holder (RT 10), which was preempted for 150 ms "
     "by hog (RT 50): a priority inversion."),
    ("inversion-fixed", "--span request", "running", "holder", 9.9, "holder (RT 10), which ran"),
    ("preempted", "--task control-loop", "preempted", "hog", 108, "by hog (RT 90)."),
    ("preempted", "", "preempted", "hog", 108, "control-loop (RT 50) took"),
    ("throttled", "--task cpu_fp", "throttled", "cpu_fp", 1670, "a cgroup's CPU limit"),
    ("throttled", "", "throttled", "cpu_fp", 1670, "cpu_fp took"),
    ("timerlat-interrupt", "", "interrupt", "virtio1-requests", 150, "150 ms late on CPU 1"),
    ("off-cpu", "--task offcpu", "sleeping", "backend", 310, "in read for backend, which slept"),
    ("off-cpu-stacks", "--span read --task offcpu", "sleeping", "offcpu", 43.5, "on a pipe"),
    ("off-cpu-stacks", "", "sleeping", "offcpu", 321, "on a pipe"),
    ("../kinds/rt-hog", "", "preempted", "hog", 83, "cyclictest (RT 90) woke 83.6 ms late"),
])
def test_planted_causes_are_named(flyrec, explain, shared, name, args, kind, culprit, ms, words):
    path = shared / f"traces/causes/{name}.dat"
    found = explain(path, *args.split())
    assert cause(found) == (kind, culprit, pytest.approx(ms * 1000, rel=0.02))
    assert found["cause"]["priority_inversion"] == (name == "inversion")
    lines = flyrec("explain", "-i", path, *args.split()).stdout.splitlines()
    assert words in lines[0] and lines[0] == found["sentence"]
    assert culprit in flyrec(*shlex.split(lines[-1])[1:]).stdout


def test_a_tasks_states_are_those_of_the_summary(flyrec, explain, shared):
    path = shared / "traces/causes/inversion.dat"
    rows = json.loads(flyrec("summary", "--json", path).stdout)["thread_states"]
    for name in ("request", "holder", "hog"):
        row, = (row for row in rows if row["name"] == name)
        states = explain(path, "--task", row["pid"])["states"]
        for state in ("running", "sleeping", "blocked"):
            assert states[state] == row[state]


def test_the_summarys_commands_all_work(flyrec, shared):
    commands = {command for name in ("causes/off-cpu", "causes/timerlat-interrupt", "kinds/rt-hog")
                for command in re.findall(r"(?m)^ *(flyrec explain .*)$", flyrec(
                    "summary", "--rows", "2", shared / f"traces/{name}.dat").stdout)}
    assert len(commands) > 10
    for command in commands:
        assert flyrec(*shlex.split(command)[1:]).stdout.splitlines()[-1].startswith("flyrec report")


def test_the_benchmark_trace_fits_its_memory(fast_flyrec, shared):
    text, peak = measured(fast_flyrec, "explain", shared / "traces/bench/sched.dat")
    assert "Critical path" in text and peak < 200 << 20


def in_span(tasks, cpus=2):
    """Task 1 runs on CPU 0, and begins a span at 1000."""
    trace = Scheduler({1: "client", **tasks}, cpus)
    for cpu in range(1, cpus):
        trace.marker(10, cpu, "start")
    trace.switch(100, 0, 1)
    trace.begin(1000, 0)
    return trace


def resume(trace, at, cpu=0, state=ASLEEP):
    """Task 1 comes back, and ends its span 10 later."""
    trace.switch(at, cpu, 1, state)
    trace.end(at + 10, cpu)
    return trace


def test_a_chain_is_followed_across_cpus_to_any_depth(flyrec, explain, tmp_path):
    length = 3000
    trace = in_span({pid: f"link{pid}" for pid in range(2, length + 1)})
    for pid in range(2, length + 1):
        trace.switch(1000 + pid, (pid - 1) % 2, pid)
        trace.switch(1000.5 + pid, pid % 2, 0)
    for pid in range(length, 1, -1):
        at = 100_000 - pid
        trace.wake(at, (pid - 1) % 2, pid - 1, pid % 2)
        trace.switch(at + 0.25, pid % 2, pid - 1)
        trace.switch(at + 0.5, (pid - 1) % 2, 0)
    trace.end(100_000, 0)
    found = explain(trace, "--span", "request")
    assert cause(found) == ("running", f"link{length}", 99_000 - 2 * length - 0.5)
    assert f"for link2, and through {length - 3} more tasks for link{length}," in found["sentence"]
    text = flyrec("explain", "--span", "request", tmp_path / "t.dat").stdout
    assert len(text.splitlines()) < 90 and f"link{length} (pid {length})" in text


def test_a_wait_is_split_by_each_cpu_that_it_was_queued_on(explain):
    trace = in_span({2: ("first", rt(5)), 3: ("second", rt(5))})
    trace.switch(500, 1, 3)
    trace.switch(2000, 0, 2, RUNNABLE)
    trace.irq(2100, 0, "eth0")
    trace.irq(2400, 0)
    trace.migrate(5000, 0, 1, 0, 1)
    resume(trace, 9000, cpu=1)
    trace.switch(9500, 0, 0)
    found = explain(trace, "--span", "request")
    assert parts(found) == {("preempted", "second"): 4000, ("preempted", "first"): 2700,
                            ("running", "client"): 1010, ("interrupt", "eth0"): 300}
    assert found["states"] == {"running": 1010 * US, "runnable": 7000 * US, "sleeping": 0,
                               "blocked": 0, "unknown": 0}


def test_many_small_preemptors_are_one_cause(explain):
    trace = in_span({pid: f"job{pid}" for pid in range(2, 7)})
    for pid in range(2, 7):
        trace.switch(1000 * pid + 1000, 0, pid, RUNNABLE)
    found = explain(resume(trace, 8100, state=RUNNABLE), "--span", "request")
    assert cause(found) == ("preempted", "job6", 5100) and "several tasks" in found["sentence"]


def woken_behind(holder_priority, flags=NEED_RESCHED, holder=2, at=6000,
                 names=("waking", "wakeup")):
    """The client is woken at 1200, and runs at 6200. An interrupt between them has `flags`."""
    trace = in_span({1: ("client", rt(80)), 2: ("other", holder_priority)})
    trace.switch(1100, 0, holder)
    trace.irq(1195, 0, "timer")
    trace.wake(1200, 0, 1, 0, IRQS_OFF | HARDIRQ | NEED_RESCHED, names)
    trace.irq(1200, 0)
    trace.event(at, 0, "test:tick", [], IRQS_OFF | HARDIRQ | flags)
    return resume(trace, 6200, state=RUNNABLE)


@pytest.mark.parametrize("trace, expected", [
    (woken_behind(rt(90), flags=0), ("preempted", "other")),
    (woken_behind(rt(80), flags=0), ("preempted", "other")),
    (woken_behind(rt(70)), ("preemption_off", "other")),
    (woken_behind(120), ("preemption_off", "other")),
    (woken_behind(120, flags=NMI), ("preemption_off", "other")),
    (woken_behind(rt(70), flags=0), ("preempted", "other")),
    (woken_behind(120, flags=0), ("throttled", "client")),
    (woken_behind(120, flags=0, names=["waking"], at=3000), ("throttled", "client")),
    (woken_behind(120, flags=0, names=["waking"]), ("preemption_off", "other")),
    (woken_behind(120, flags=0, holder=0), ("throttled", "client")),
    (woken_behind(120, holder=0), ("unknown", "client")),
])
def test_the_schedulers_choice_tells_the_kinds_of_wait_apart(explain, trace, expected):
    assert cause(explain(trace, "--span", "request")) == (*expected, 5000)


def test_the_recorder_is_not_blamed_for_preemption_off(explain):
    trace = in_span({1: ("client", rt(80)), 2: "flyrec-reader"})
    trace.switch(1100, 0, 2)
    trace.wake(1200, 0, 1, 0, HARDIRQ)
    assert cause(explain(resume(trace, 6200), "--span", "request"))[0] == "preempted"


def test_a_wait_that_is_cut_short_is_not_said_to_have_ended(explain):
    trace = in_span({2: "hog"})
    trace.switch(2000, 0, 2, RUNNABLE)
    resume(trace, 6000)
    assert "runnable for 4.00 ms before it ran." in explain(trace)["sentence"]
    assert "runnable for 3.00 ms. " in explain(trace, "--to", "5000000ns")["sentence"]


def test_a_boosted_task_is_not_blamed_for_preemption_off(explain):
    trace = in_span({1: ("client", rt(50)), 2: "boosted"})
    trace.switch(1100, 0, 2)
    for at, priority in ((1150, rt(90)), (6190, 120)):
        if priority == 120:
            trace.wake(1200, 0, 1, 0, HARDIRQ)
        trace.event(at, 0, "sched:sched_pi_setprio", ["pid_t pid", "int newprio"], pid=2,
                    newprio=priority)
    found = explain(resume(trace, 6200), "--span", "request")
    assert cause(found) == ("preempted", "boosted", 5000)


def test_throttling_lasts_from_the_first_sign_to_the_last(explain):
    trace = in_span({2: "other"})
    for at, pid in ((2000, 2), (2300, 0), (4000, 2), (5000, 0), (9000, 2)):
        trace.switch(at, 0, pid, RUNNABLE if at == 2000 else ASLEEP)
    assert parts(explain(resume(trace, 9200), "--span", "request")) == {
        ("throttled", "client"): 6700, ("running", "client"): 1010, ("preempted", "other"): 500}


def test_a_move_that_was_not_recorded_is_no_throttling(explain):
    trace = in_span({2: ("migration/0", 0)})
    trace.switch(2000, 0, 2, RUNNABLE)
    trace.switch(2100, 0, 0)
    resume(trace, 9000, cpu=1)
    trace.switch(9500, 0, 2)
    assert cause(explain(trace, "--span", "request")) == ("unknown", "client", 6900)


@pytest.mark.parametrize("has_move, expected", [(True, ("preempted", "hog", 6000)),
                                                (False, ("unknown", "client", 4010))])
def test_a_task_that_another_cpu_pulls_did_not_wait_there(explain, has_move, expected):
    """With only sched_waking, no event names the CPU that it was queued on."""
    trace = in_span({2: "hog", 3: "other"})
    trace.switch(500, 1, 3)
    trace.switch(1100, 0, 2)
    trace.wake(2000, 0, 1, 0, HARDIRQ, ["waking"])
    trace.switch(4000, 1, 0)
    if has_move:
        trace.migrate(8000, 1, 1, 0, 1)
    resume(trace, 8010, cpu=1).switch(9000, 0, 0)
    assert cause(explain(trace, "--span", "request")) == expected


def test_a_wait_begins_where_its_wake_up_put_it_after_a_move_in_its_sleep(explain):
    """A task whose dequeue is delayed stays on a queue as it sleeps, and so may be moved."""
    trace = in_span({1: ("client", rt(80)), 2: "holder"})
    trace.switch(1100, 0, 2)
    trace.migrate(1500, 1, 1, 0, 1)
    trace.wake(2000, 1, 1, 1, HARDIRQ, ["waking"])
    trace.migrate(2050, 1, 1, 1, 0)
    trace.wake(2060, 1, 1, 0, HARDIRQ, ["wakeup"])
    assert cause(explain(resume(trace, 7000), "--span", "request")) == (
        "preemption_off", "holder", 5000)


def test_a_waker_that_is_asleep_is_not_followed(explain):
    """Each of the client's sleeps would lead through the whole of a chain of such wakers."""
    trace = in_span({2: "sleeper", 3: "other"})
    trace.switch(500, 1, 2)
    trace.switch(600, 1, 3)
    trace.switch(1100, 0, 0)
    trace.current[0] = 2
    trace.wake(5000, 0, 1, 0)
    trace.current[0] = 0
    resume(trace, 5000).wake(6000, 1, 2, 1)
    trace.switch(6001, 1, 2)
    assert cause(explain(trace, "--span", "request")) == ("sleeping", "client", 3900)


def test_a_task_that_an_interrupt_happens_to_hit_is_not_the_waker(explain):
    trace = in_span({2: "bystander"})
    trace.syscall(1001, 0, "fsync")
    trace.request(1002, 0, "issue")
    trace.switch(1100, 0, 2, BLOCKED)
    trace.irq(8000, 0, "nvme0q1")
    trace.request(8001, 0, "complete", HARDIRQ)
    trace.wake(8100, 0, 1, 0, HARDIRQ)
    trace.irq(8100, 0)
    found = explain(resume(trace, 8100, state=RUNNABLE), "--span", "request")
    assert cause(found) == ("blocked", "client", 7000)
    assert (found["cause"]["request"], found["cause"]["syscall"]) == ("8,0 write", "fsync")
    assert "in fsync on block device 8,0 (write)" in found["sentence"]


@pytest.mark.parametrize("in_call, expected", [("sendto", ("running", "sender")),
                                               ("read", ("sleeping", "client"))])
def test_only_a_local_packet_is_put_down_to_the_task_in_the_softirq(explain, in_call, expected):
    trace = in_span({2: "sender"})
    trace.switch(1100, 0, 2)
    trace.syscall(8000, 0, in_call)
    trace.softirq(8100, 0, NET_RX)
    trace.wake(8100, 0, 1, 0, SOFTIRQ)
    trace.softirq(8100, 0, NET_RX, "exit")
    assert cause(explain(resume(trace, 8100), "--span", "request")) == (*expected, 7000)


def test_a_helper_is_followed_only_while_it_is_awake(explain):
    trace = in_span({2: ("ktimers/0", rt(1)), 3: ("hog", rt(50)), 4: "kworker/0:1"})
    trace.switch(1050, 0, 2)
    trace.switch(1100, 0, 3)
    trace.wake(3000, 0, 2, 0, HARDIRQ)
    trace.switch(9000, 0, 2)
    trace.wake(9010, 0, 1, 0, SOFTIRQ)
    assert parts(explain(resume(trace, 9010), "--span", "request")) == {
        ("preempted", "hog"): 6000, ("sleeping", "client"): 1950, ("running", "client"): 60,
        ("running", "ktimers/0"): 10}
    trace = in_span({4: "kworker/0:1"})
    trace.switch(1050, 0, 4, BLOCKED)
    trace.switch(1100, 0, 0, IDLE)
    trace.wake(7000, 0, 4, 0, HARDIRQ)
    trace.switch(7000, 0, 4)
    trace.wake(7020, 0, 1, 0)
    assert cause(explain(resume(trace, 7020), "--span", "request")) == ("blocked", "client", 5950)


def test_a_late_timer_is_put_down_to_what_held_its_cpu(explain):
    trace = in_span({})
    trace.set_timer(1050, 0, due=2000)
    trace.switch(1100, 0, 0)
    trace.irq(1900, 0, "slow-device")
    trace.irq(9000, 0)
    trace.fire_timer(9100, 0)
    trace.wake(9100, 0, 1, 0, HARDIRQ)
    assert parts(explain(resume(trace, 9100), "--span", "request")) == {
        ("interrupt", "slow-device"): 7000, ("sleeping", "client"): 900, ("running", "client"): 110,
        ("unknown", "client"): 100}


@pytest.mark.parametrize("flags, expected", [(IRQS_OFF, ("preemption_off", "driver")),
                                             (0, ("unknown", "client"))])
def test_interrupts_off_is_claimed_only_with_a_sign_of_it(explain, flags, expected):
    trace = in_span({2: "driver"})
    trace.set_timer(1050, 0, due=2000)
    trace.switch(1100, 0, 2)
    trace.event(8990, 0, "test:other", [], flags)
    trace.irq(9000, 0, "timer")
    trace.fire_timer(9000, 0)
    trace.wake(9000, 0, 1, 0, HARDIRQ)
    trace.irq(9000, 0)
    found = explain(resume(trace, 9000), "--span", "request")
    assert cause(found) == (*expected, 7000) and ("hypervisor" in notes(found)) == (not flags)


def test_the_path_goes_on_in_the_parent_of_a_new_task(explain):
    trace = in_span({2: "make", 3: "cc"})
    trace.switch(1100, 0, 2)
    trace.fork(5000, 0, 3, 1)
    trace.switch(5010, 1, 3)
    trace.switch(5020, 0, 0)
    trace.wake(6000, 1, 1, 0)
    trace.switch(6001, 1, 0, DEAD)
    found = explain(resume(trace, 6002), "--span", "request")
    assert found["sentence"].endswith(
        "It waited for cc, which was started by make, which ran for 3.90 ms.")


def test_a_stopped_task_is_said_to_be(explain):
    trace = in_span({})
    trace.switch(1100, 0, 0, STOPPED)
    trace.wake(5000, 0, 1, 0, HARDIRQ)
    found = explain(resume(trace, 5000), "--span", "request")
    assert "It was stopped for 3.90 ms" in found["sentence"]


def test_a_hang_is_explained_as_far_as_it_went(explain):
    trace = in_span({})
    trace.end(1010, 0)
    trace.begin(1020, 0)
    trace.syscall(1030, 0, "futex")
    trace.switch(1100, 0, 0)
    trace.marker(9100, 1, "end")
    assert explain(trace, "--span", "request")["sentence"] == (
        "request had not ended after 8.08 ms. It slept for 8.00 ms on a futex, and nothing had "
        "woken it when the trace ended.")


def test_a_hang_lasts_until_the_recording_ends(explain):
    trace = Scheduler({1: "client"})
    trace.describe("command-pid 1\nbuffer \npids 1")
    trace.add_option(0xF10E, str(901_100 * US))
    trace.switch(100, 0, 1)
    trace.switch(1100, 0, 0)
    assert cause(explain(trace)) == ("sleeping", "client", 900_000)


def test_a_hung_span_lasts_beyond_its_own_buffer(explain):
    trace = Scheduler({1: "client"})
    trace.switch(100, 0, 1)
    trace.switch(1100, 0, 0)
    trace.marker(9100, 1, "end")
    trace.top, top = trace.add_instance("app"), trace.top
    trace.current[0] = 1
    trace.begin(1000, 0)
    trace.top = top
    assert cause(explain(trace, "--span", "request")) == ("sleeping", "client", 8000)


@pytest.mark.parametrize("signal, expected", [(2, ("sleeping", "client")),
                                              (10, ("running", "other"))])
def test_a_hang_is_not_put_down_to_whoever_ends_it(explain, signal, expected):
    trace = in_span({2: "other"})
    trace.switch(1100, 0, 2)
    trace.wake(9100, 0, 1, 0)
    trace.event(9100, 0, "signal:signal_generate", ["int sig", "pid_t pid"], sig=signal, pid=1)
    found = explain(resume(trace, 9100), "--span", "request")
    assert cause(found) == (*expected, 8000)
    assert ("until it was sent SIGINT" in found["sentence"]) == (signal == 2)


@pytest.mark.parametrize("sign, priority, kind", [
    ("timer", 120, "throttled"), ("idle", 120, "throttled"), (None, 120, "preempted"),
    ("timer", 110, "preempted")])
def test_a_limit_on_a_busy_cpu_takes_two_signs(explain, sign, priority, kind):
    trace = in_span({2: ("hog", priority)})
    trace.symbols.update({0x1000: "sched_cfs_period_timer", 0x2000: "last"})
    trace.switch(2000, 0, 2, RUNNABLE)
    if sign == "timer":
        trace.event(81_000, 0, "timer:hrtimer_expire_entry",
                    ["void * hrtimer", "s64 now", "void * function"], function=0x1000)
    trace.switch(82_000, 0, 1)
    if sign == "idle":
        trace.switch(83_000, 0, 0, RUNNABLE)
        trace.switch(103_000, 0, 1)
    trace.end(103_010, 0)
    found = explain(trace, "--span", "request")
    assert cause(found)[0] == kind and ("cpu.stat" in notes(found)) == (not sign)


def test_a_callee_that_fills_its_caller_is_named(explain):
    trace = Scheduler({1: "client"})
    trace.current[0] = 1
    trace.begin(1000, 0)
    trace.begin(1001, 0, "load")
    trace.end(9001, 0)
    trace.end(9002, 0)
    assert explain(trace, "--span", "request")["sentence"].endswith("spent 8.00 ms in load itself.")


def test_the_other_parts_of_a_spread_cause_are_told(explain):
    trace = in_span({pid: f"holder{pid}" for pid in (2, 3, 4)})
    trace.switch(1000.5, 0, 2)
    for pid, at in ((3, 3000), (4, 6000), (1, 8500)):
        trace.wake(at, 0, pid, 0)
        trace.switch(at, 0, pid)
    trace.end(8500, 0)
    assert explain(trace, "--span", "request")["sentence"].endswith(
        "holder3, which ran for 3.00 ms. Other parts: holder4 ran for 2.50 ms; "
        "holder2 ran for 2.00 ms.")


def test_what_is_missing_is_said_and_not_guessed(explain):
    trace = Scheduler({1: "client"})
    trace.current[0] = 1
    trace.begin(1000, 0)
    trace.end(5000, 0)
    found = explain(trace, "--span", "request")
    assert cause(found) == ("unknown", "client", 4000) and "-e sched" in notes(found)
    trace = in_span({2: "other"})
    trace.switch(1100, 0, 2)
    found = explain(resume(trace, 5000), "--span", "request")
    assert cause(found) == ("sleeping", "client", 3900) and "-e sched_waking" in notes(found)


def test_nothing_is_inferred_across_a_gap(flyrec, explain, tmp_path):
    trace = in_span({2: ("hog", rt(50))})
    trace.switch(1100, 0, 2, RUNNABLE)
    trace.top.cpu(0).new_page(4000 * US, lost=7)
    resume(trace, 5000)
    found = explain(trace, "--task", "client")
    assert cause(found) == ("unknown", "client", 3900)
    assert not found["whole"] and "larger -b" in notes(found)
    assert "crosses a gap" in flyrec("explain", tmp_path / "t.dat", "--span", "request",
                                     status=2).stderr


def test_time_on_a_cpu_that_was_not_recorded_is_not_known(explain):
    trace = Scheduler({1: "client", 2: "other"})
    trace.describe("buffer \ncpus 0")
    trace.switch(100, 0, 1)
    trace.switch(1100, 0, 2, RUNNABLE)
    trace.migrate(1200, 0, 1, 0, 1)
    trace.switch(9000, 0, 1)
    trace.marker(9010, 0, "end")
    found = explain(trace, "--task", "client")
    assert cause(found) == ("unknown", "client", 7900) and "without -M" in notes(found)


def test_an_events_trigger_explains_what_the_event_ends(explain):
    trace = in_span({2: "other"})
    trace.syscall(1010, 0, "fsync")
    trace.switch(1100, 0, 2, BLOCKED)
    trace.wake(7000, 0, 1, 0)
    trace.switch(7000, 0, 1)
    trace.syscall(7010, 0, "fsync", "exit")
    trace.trigger(7011, 0, "sys_exit_fsync if ret < 0")
    subject = explain(trace)["subject"]
    assert (subject["type"], subject["name"], subject["total"]) == ("syscall", "fsync", 6000 * US)


def test_a_command_that_only_sleeps_gives_way_to_its_worker(explain):
    trace = Scheduler({1: "timeout", 2: "worker", 3: ("hog", rt(9))})
    trace.describe("command-pid 1")
    trace.switch(100, 0, 1)
    trace.fork(200, 0, 2, 0)
    trace.switch(300, 0, 2)
    trace.switch(2000, 0, 3, RUNNABLE)
    trace.switch(5000, 0, 2)
    trace.wake(9000, 0, 1, 0, HARDIRQ)
    trace.switch(9000, 0, 1, DEAD)
    trace.switch(9100, 0, 0, DEAD)
    assert cause(explain(trace)) == ("preempted", "hog", 3000)
    assert cause(explain(trace, "--task", "timeout")) == ("sleeping", "timeout", 8700)


def test_from_and_to_narrow_a_task_and_choose_among_spans(explain):
    trace = in_span({2: ("hog", rt(9))})
    trace.switch(2000, 0, 2, RUNNABLE)
    resume(trace, 6000)
    trace.begin(7000, 0)
    trace.end(7500, 0)
    times = ["--from", "3000us", "--to", "4000us"]
    assert cause(explain(trace, "--task", "1", *times)) == ("preempted", "hog",
                                                            pytest.approx(1000, abs=1))
    assert cause(explain(trace, "--span", "request", *times))[2] == pytest.approx(1000, abs=1)
    assert explain(trace, "--span", "request", "--from", "0.003")["subject"]["total"] == 500 * US
    assert explain(trace, "--span", "request")["subject"]["count"] == 2


def test_a_process_is_found_by_any_of_its_names(explain):
    trace = Scheduler({1: "a-very-long-nam", 2: "worker"})
    trace.switch(100, 0, 1)
    trace.fork(200, 0, 2, 0, is_thread=True)
    trace.switch(300, 0, 2)
    trace.wake(4000, 0, 1, 0)
    trace.switch(4000, 0, 1, DEAD)
    trace.switch(4100, 0, 0, DEAD)
    for text in ("a-very-long-name-indeed", "1", " 1 "):
        found = explain(trace, "--task", text)
        assert cause(found) == ("running", "worker", 3700) and len(found["threads"]) == 2
    assert explain(trace, "--task", "worker")["threads"] == []


@pytest.mark.parametrize("args, words", [
    (["--span", "reqest"], "did you mean request?"), (["--task", "clinet"], "did you mean client?"),
    (["--task", "77"], "no task '77'"),
    (["--task", "client", "--from", "5"], "between those times"),
    (["--from", "5"], "nothing between those times"), (["--json", "--html", "-"], "choose one"),
    (["--span", "request", "--task", "77"], "that the other options select")])
def test_a_wrong_choice_is_named(flyrec, tmp_path, args, words):
    trace = in_span({})
    trace.end(2000, 0)
    result = flyrec("explain", trace.write(tmp_path / "t.dat"), *args, status=2)
    assert words in result.stderr and not result.stdout


def test_names_stay_text(flyrec, explain, tmp_path):
    for name, shown in HOSTILE_NAMES.items():
        trace = in_span({1: name, 2: name})
        trace.switch(1100, 0, 2, RUNNABLE)
        trace.irq(1200, 0, name)
        trace.irq(4000, 0)
        explain(resume(trace, 5000), "--span", "request")
        result = flyrec("explain", tmp_path / "t.dat", "--span", "request",
                        "--html", tmp_path / "p")
        page = (tmp_path / "p").read_text()
        assert f"by the interrupt {shown}" in result.stdout.splitlines()[0]
        assert "\x1b" not in result.stdout + page and "<script" not in page


def test_the_page_draws_each_thread_of_the_path(flyrec, shared):
    page = flyrec("explain", shared / "traces/causes/inversion.dat", "--span", "request",
                  "--html", "-").stdout
    assert re.findall(r'<text y="\d+">(\w+)</text>', page)[:2] == ["request", "holder"]
    widths = re.findall(r'<svg x="[\d.]+%" width="([\d.]+)%"[^>]*><title>([^<]*)', page)
    assert sum(float(width) for width, _ in widths) == pytest.approx(84, abs=0.1)
    assert sum(float(width) for width, title in widths if "preempted by hog" in title) > 80
    assert "http" not in page.replace("http-equiv", "")
