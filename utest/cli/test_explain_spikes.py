# SPDX-License-Identifier: MIT
"""`explain` on what timerlat, osnoise, cyclictest and the latency tracers have measured."""
import os
import random
import re
from collections import Counter

import pytest

from harness.explanations import cause, explain_fixture, notes, parts  # noqa: F401
from harness.scheduler import HARDIRQ, NEED_RESCHED, US, Scheduler, rt
from harness.tracegen import Trace

SEED = int(os.environ.get("FLYREC_TEST_SEED", "1"))


def spiked(flags, text=None):
    """timerlat's thread is 5000 late. There are no switches, as in rtla's traces."""
    trace = Scheduler({1: "timerlat/0", 2: "holder"})
    trace.current[0] = 2
    trace.timerlat(500, 0, 0, 3)
    trace.noise(1290, 0, "irq_noise", 900, 390, HARDIRQ, vector=27, desc="disk")
    trace.timerlat(1300, 0, 0, 300)
    trace.noise(1310, 0, "irq_noise", 1295, 15, HARDIRQ | flags, vector=236, desc="local_timer")
    trace.noise(5990, 0, "thread_noise", 1300, 4680, pid=2, comm="holder")
    trace.current[0] = 1
    trace.timerlat(6000, 0, 1, 5000)
    if text:
        trace.trigger(6001, 0, text)
    return trace


@pytest.mark.parametrize("flags, kind, part", [(0, "preempted", "other_tasks"),
                                               (NEED_RESCHED, "preemption_off", "preemption_off")])
def test_timerlat_is_split_by_its_noise_events(explain, flags, kind, part):
    found = explain(spiked(flags))
    assert cause(found) == (kind, "holder", 4680) and found["subject"]["type"] == "timerlat"
    assert {key: value / US for key, value in found["spike"].items() if value} == {
        "timer_lateness": 5, "interrupts": 305, part: 4680, "running": 10}


def test_a_file_is_about_its_last_trigger(explain):
    trace = spiked(0, "tracing was switched off")
    trace.timerlat(9000, 0, 1, 200)
    trace.trigger(9001, 0, "tracing was switched off")
    assert explain(trace)["subject"]["total"] == 200 * US
    assert explain(trace, "--to", "0.007")["subject"]["total"] == 5000 * US


def test_osnoise_is_split_and_the_rest_is_not_guessed(explain):
    trace = Scheduler({1: "osnoise/0", 2: "other"})
    trace.current[0] = 1
    trace.marker(500, 0, "start")
    trace.noise(1200, 0, "irq_noise", 1100, 100, HARDIRQ, vector=27, desc="disk")
    trace.noise(3000, 0, "thread_noise", 2000, 1000, pid=2, comm="other")
    trace.noise(4000, 0, "sample_threshold", 1000, 3000)
    found = explain(trace)
    assert parts(found) == {("unknown", "osnoise/0"): 1900, ("preempted", "other"): 1000,
                            ("interrupt", "disk"): 100}
    assert "hwlat" in notes(found)


@pytest.mark.parametrize("figure", [5010, 5_010_000])
def test_cyclictest_is_explained_though_it_switched_tracing_off(flyrec, explain, tmp_path, figure):
    trace = Scheduler({1: ("cyclictest", rt(90)), 2: ("hog", rt(95))})
    trace.describe("buffer \nswitched-off 1")
    trace.marker(10, 1, "this CPU stays quiet")
    trace.switch(10_000_000, 0, 1)
    trace.switch(10_000_100, 0, 2)
    trace.wake(10_001_000, 0, 1, 0, HARDIRQ)
    trace.switch(10_006_000, 0, 1)
    trace.marker(10_006_010, 0, f"hit latency threshold ({figure} > 100)")
    for cpu in (0, 1):
        trace.top.cpu(cpu).new_page(10_006_020 * US, lost=-1)
    found = explain(trace)
    assert cause(found) == ("preempted", "hog", 5000) and found["subject"]["total"] == 5010 * US
    assert not found["whole"] and "switched off" in notes(found)
    summary = flyrec("summary", tmp_path / "t.dat").stdout
    assert "switched off" in summary and "waited 5.00 ms" in summary


def test_a_spike_with_no_wake_up_is_not_put_down_to_another_cpu(explain):
    trace = Scheduler({1: ("cyclictest", rt(90)), 2: ("hog", rt(95))})
    trace.switch(1000, 1, 1)
    trace.switch(1100, 1, 2)
    trace.irq(2000, 0, "bystander")
    trace.irq(7000, 0)
    trace.switch(7000, 1, 1)
    trace.marker(7010, 1, "hit latency threshold (5010 > 100)")
    found = explain(trace)
    assert cause(found) == ("unknown", "cyclictest", 5000) and "-e sched" in notes(found)


LATENCY_TEXT = """# tracer: {tracer}
#
# latency: 500 us, #4/4, CPU#1 | (M:preempt VP:0, KP:0, SP:0 HP:0 #P:2)
#    | task: my-task-7 (uid:0 nice:0 policy:1 rt_prio:80)
#  => started at: lock_it
#  => ended at:   unlock_it
  holder-9         1d..1.    0us!: lock_it
  holder-9         1d.h1.  100us+: irq_enter_rcu <-sysvec
  holder-9         1d.h1.  150us!: irq_exit_rcu <-sysvec
  holder-9         1d..1.  500us : <stack trace>
 => trace_preempt_on
 => unlock_it
 => caller
"""


def with_latency_text(text):
    trace = Trace()
    trace.top.text = text
    return trace


@pytest.mark.parametrize("tracer, name", [("preemptoff", "my-task"), ("wakeup_rt", "holder")])
def test_a_latency_tracers_text_is_explained(explain, tracer, name):
    found = explain(with_latency_text(LATENCY_TEXT.format(tracer=tracer)))
    assert parts(found) == {("preemption_off", name): 450, ("interrupt", "interrupt"): 50}
    assert found["cause"]["stack"] == ["unlock_it", "caller"]
    assert (found["subject"]["pid"], found["subject"]["priority"]) == (7, rt(80))


def test_a_latency_text_may_have_a_column_for_lazy_preemption(explain):
    text = LATENCY_TEXT.format(tracer="preemptoff").replace("1d.", "1d.L")
    assert parts(explain(with_latency_text(text))) == {
        ("preemption_off", "my-task"): 450, ("interrupt", "interrupt"): 50}


def test_any_latency_text_is_explained_or_refused(flyrec, tmp_path):
    chance, statuses = random.Random(SEED), Counter()
    for _ in range(40):
        tracer = chance.choice(["irqsoff", "wakeup"])
        pieces = re.findall(r"\w+|\W", LATENCY_TEXT.format(tracer=tracer))
        for _ in range(chance.randrange(12)):
            pieces[chance.randrange(len(pieces))] = chance.choice(
                ["", "\n", "-", "9" * 30, "\x1b", "#", " => x\n" * 80, chance.choice(pieces)])
        result = flyrec("explain", with_latency_text("".join(pieces)).write(tmp_path / "t.dat"),
                        "--html", tmp_path / "page", status=None)
        assert "\x1b" not in result.stdout
        statuses[result.returncode] += 1
    assert set(statuses) <= {0, 1} and statuses[0] > 10


def test_a_noise_from_before_the_trace_is_passed_over(explain):
    trace = Scheduler({1: "osnoise/0"})
    trace.current[0] = 1
    trace.noise(10_000, 0, "sample_threshold", 1000, 9000)
    trace.noise(14_000, 0, "sample_threshold", 11_000, 3000)
    assert explain(trace)["subject"]["total"] == 3000 * US


def test_interrupts_off_from_an_interrupts_entry_is_that_interrupt(explain):
    text = LATENCY_TEXT.format(tracer="irqsoff").replace("at: lock_it", "at: sysvec_thermal")
    found = explain(with_latency_text(text))
    assert cause(found) == ("interrupt", "thermal", 500)
    assert "held up for 500 us by the interrupt thermal" in found["sentence"]
