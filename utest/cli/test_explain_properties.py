# SPDX-License-Identifier: MIT
"""`explain` on seeded random traces: against a plain model, and on events that make no sense."""
import os
import random
from collections import Counter

import pytest

from harness.explanations import explain_fixture, parts  # noqa: F401
from harness.kernel import in_disorder
from harness.scheduler import ASLEEP, HARDIRQ, RUNNABLE, Scheduler, rt

NET_RX = 3
SEED = int(os.environ.get("FLYREC_TEST_SEED", "1"))


def random_schedule(chance, tasks=8, cpus=3):
    """The trace, and for each task and each microsecond its state and the task that is to blame."""
    trace = Scheduler({pid: f"t{pid}" for pid in range(1, tasks + 1)}, cpus)
    queues = [[pid for pid in trace.tasks if pid % cpus == cpu] for cpu in range(cpus)]
    asleep, moments = {}, {pid: {} for pid in trace.tasks}
    for cpu in range(cpus):
        trace.switch(1, cpu, queues[cpu].pop(0))
    for at in range(2, 1500):
        cpu = chance.randrange(cpus)
        current = trace.current[cpu]
        if asleep and current and chance.random() < 0.4:
            pid, target = chance.choice(sorted(asleep)), chance.randrange(cpus)
            trace.wake(at, cpu, pid, target)
            queues[target].append(pid)
            moments[pid].update(dict.fromkeys(range(asleep.pop(pid), at), ("waits", current)))
        elif queues[cpu] or (current and len(asleep) < tasks - 2):
            sleeps = not queues[cpu] or (len(asleep) < tasks - 2 and chance.random() < 0.6)
            trace.switch(at, cpu, queues[cpu].pop(0) if queues[cpu] else 0,
                         ASLEEP if sleeps else RUNNABLE)
            if current and sleeps:
                asleep[current] = at
            elif current:
                queues[cpu].append(current)
        for cpu, current in enumerate(trace.current):
            if current:
                moments[current][at] = "running", current
            for pid in queues[cpu]:
                moments[pid][at] = ("preempted", current) if current else ("unknown", pid)
    return trace, moments


@pytest.mark.parametrize("number", range(4))
def test_the_path_is_that_of_each_moment_in_a_random_schedule(explain, number):
    trace, moments = random_schedule(random.Random(SEED * 100 + number))
    expected = Counter()
    for at in range(200, 1000):
        kind, pid = moments[1][at]
        while kind == "waits":
            kind, pid = moments[pid][at]
        expected[kind, f"t{pid}"] += 1
    found = explain(trace, "--task", "t1", "--from", "200001ns", "--to", "999999ns")
    assert parts(found) == pytest.approx(dict(expected), abs=0.01) and len(expected) > 6


def random_events(chance, count=150):
    """Events that contradict each other, of few tasks, on CPUs that may not exist."""
    trace = Scheduler({1: ("a", rt(80)), 2: "b", 3: ("ktimers/0", rt(1)), 4: "flyrec",
                       5: ("d", -1)})
    pick, at = chance.choice, 1000

    def pid():
        return pick([1, 1, 2, 3, 4, 5])

    def target():
        return pick([0, 1, 0, 1, 0, 1, 2, -1, 70000])

    makers = [
        lambda cpu: trace.switch(at, cpu, pick([0, pid()]), pick([0, 0, 1, 1, 2, 4, 16, 128])),
        lambda cpu: trace.wake(at, cpu, pid(), target(), chance.randrange(128),
                               pick([["waking"], ["wakeup"], ["waking", "wakeup"]])),
    ] * 6 + chance.sample([
        lambda cpu: trace.fork(at, cpu, pid(), target(), pick([False, True])),
        lambda cpu: trace.migrate(at, cpu, pid(), target(), target()),
        lambda cpu: trace.irq(at, cpu, pick([None, "x"])),
        lambda cpu: trace.softirq(at, cpu, NET_RX, pick(["entry", "exit"])),
        lambda cpu: trace.syscall(at, cpu, "write", pick(["enter", "exit"])),
        lambda cpu: trace.request(at, cpu, pick(["issue", "complete"]), pick([0, HARDIRQ])),
        lambda cpu: trace.set_timer(at, cpu, at + pick([-900, 0, 300])),
        lambda cpu: trace.fire_timer(at, cpu),
        lambda cpu: trace.timerlat(at, cpu, pick([0, 1]), pick([0, 700, 10**9])),
        lambda cpu: trace.noise(at, cpu, "irq_noise", at - 50, pick([0, 50, 10**9]), desc="x"),
        lambda cpu: trace.noise(at, cpu, "thread_noise", 0, 900, pid=pick([0, pid()]), comm="y"),
        lambda cpu: trace.noise(at, cpu, "sample_threshold", 0, pick([0, 3000])),
        lambda cpu: trace.marker(at, cpu, f"hit latency threshold ({pick([1, 900, 10**15])} > 1)"),
        lambda cpu: trace.trigger(at, cpu, pick(["sched_switch", "irq_handler_exit", "sys_exit"])),
        lambda cpu: pick([trace.begin, trace.end])(at, cpu),
        lambda cpu: trace.current.__setitem__(cpu, pick([0, pid()])),
    ], 6)
    for _ in range(count):
        at += pick([0, 1, 300])
        pick(makers)(pick([0, 1]))
    return trace


def test_events_that_contradict_each_other_still_add_up(flyrec, explain, tmp_path):
    chance, explained = random.Random(SEED), 0
    for _ in range(20):
        path = random_events(chance).write(tmp_path / "random.dat")
        args = chance.choice([[], [], ["--task", "a"], ["--task", "2", "--from", "0.005"],
                              ["--span", "request"], ["--span", "write"]])
        status = flyrec("explain", path, *args, "--html", tmp_path / "page", status=None).returncode
        assert status in (0, 2)
        if status == 0:
            explain(path, *args)
            explained += 1
    assert explained > 5


def test_events_in_disorder_still_add_up(flyrec, explain, tmp_path):
    path = in_disorder().write(tmp_path / "disorder.dat")
    for args in ([], ["--task", "1"], ["--task", "2"], ["--span", "a"], ["--span", "f"]):
        explain(path, *args)
        flyrec("explain", path, *args, "--html", tmp_path / "page")
