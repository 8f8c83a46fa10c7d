# SPDX-License-Identifier: MIT
"""report --profile, against trace-cmd 3.4 where that is right, and the usage of `profile`."""
import re
import struct

import pytest

from harness.kernel import Kernel, with_hostile_names
from harness.scheduler import BLOCKED, DEAD, IDLE, RUNNABLE, Scheduler
from harness.task_profiles import rows_of, times_of
from harness.tracegen import Id

FRAMES = "abcdefgh"
PREEMPTED = 0x100


class Events(Scheduler):
    def __init__(self):
        super().__init__({1: "one", 2: "two", 3: "one"})
        self.symbols.update({0x1000 * n: name for n, name in enumerate([*FRAMES, "end"], 1)})
        self.kernel_stack = self.add_format("ftrace", "kernel_stack",
                                            ["int size", "unsigned long caller[8]"], '""')
        self.switch(0, 0, 1)
        self.switch(0, 1, 2)

    def stack(self, at, cpu, names, pid=None):
        """A frame named "?" has no symbol."""
        frames = [0x1000 * (FRAMES.find(name) + 1) + 4 for name in names]
        self.top.cpu(cpu).event(round(at * 1000), self.kernel_stack(
            self.current[cpu] if pid is None else pid, size=len(frames),
            caller=frames + [-1] * (8 - len(frames))))

    def plain(self, at, cpu, name, k, who=0):
        self.event(at, cpu, f"test:{name}", ["long k", "int who", "char text[4]"], k=k, who=who)

    def call(self, at, cpu, number, end="enter"):
        self.event(at, cpu, f"raw_syscalls:sys_{end}", ["long id", "long ret"], id=number)

    def wakeup(self, at, cpu, pid, target=0):
        self.wake(at, cpu, pid, target, names=["wakeup"])


@pytest.fixture
def profile(flyrec, tmp_path):
    def run(trace, *options, **keywords):
        return flyrec("report", "--profile", *options, trace.write(tmp_path / "a.dat"), **keywords)
    return run


def with_every_row():
    """trace-cmd is right about all of it."""
    trace = Events()
    for at, (frames, time) in enumerate(
            [("abc", 10), ("abd", 30), ("ab", 5), ("abce", 7), ("f?", 9), ("abc", 20)], 1):
        trace.switch(100 * at, 0, 3)
        trace.stack(100 * at + 0.6, 0, frames, pid=1)
        trace.wakeup(100 * at + time - 2, 1, 1)
        trace.stack(100 * at + time - 1.9, 1, "gh")
        trace.switch(100 * at + time, 0, 1, state=RUNNABLE)
    for at, frames in enumerate(["ab", "ac", "ac"]):
        trace.plain(700 + 2 * at, 0, "tick", -5)
        trace.stack(701 + 2 * at, 0, frames)
    trace.irq(800, 0, "eth")
    trace.softirq(801, 0, 3, "raise")
    trace.softirq(802, 0, 3, "raise")
    trace.irq(803, 0)
    trace.softirq(805, 0, 3)
    trace.softirq(809, 0, 3, "exit")
    trace.irq(820, 1, "eth")
    trace.irq(822, 1)
    trace.call(830, 1, 3)
    trace.stack(831, 1, "ab")
    trace.call(833, 1, 3, "exit")
    trace.call(840, 1, 4)
    trace.syscall(841, 0, "read")
    trace.syscall(842, 0, "read", "exit")
    trace.switch(900, 0, 3, state=RUNNABLE)
    trace.wakeup(903, 1, 1)
    trace.switch(910, 0, 1, state=RUNNABLE)
    return trace


def with_pairs():
    trace = Events()
    # trace-cmd prints stray rows for a file that has switches and no wake-up.
    trace.wakeup(1, 0, 1)
    for at, cpu, name, k in [(10, 0, "go", 1), (15, 0, "stop", 1), (20, 0, "go", 2),
                             (22, 1, "stop", 2), (30, 0, "go", 3), (32, 0, "go", 3),
                             (37, 0, "stop", 3), (47, 0, "stop", 3), (48, 0, "stop", 9)]:
        trace.plain(at, cpu, name, k, who=2)
    return trace


def test_the_text_is_trace_cmds(profile, newest_stock, tmp_path):
    """But for the idle task's empty block."""
    ours = profile(with_every_row())
    theirs = newest_stock("report", "--profile", tmp_path / "a.dat").stdout
    assert ours.stdout == re.sub(r"\ntask: \S+-0\n", "", theirs)
    assert ours.stderr == ""
    assert "53% (3) time:31000 max:18000(ts:0.000601) min:5000(ts:0.000401)" in ours.stdout


@pytest.mark.parametrize("options", [["-G"], ["--by-comm"], ["-G", "--by-comm"]], ids=" ".join)
def test_blocks_by_cpu_and_by_name(profile, newest_stock, tmp_path, options):
    ours = rows_of(profile(with_every_row(), *options).stdout)
    assert ours == rows_of(newest_stock("report", "--profile", *options, tmp_path / "a.dat").stdout)
    assert (("Global CPU[1] Events", "irq_handler_entry:0x9") in ours) == ("-G" in options)
    assert (("group: one", "sched_wakeup:0x0") in ours) == ("--by-comm" in options)


@pytest.mark.parametrize("hook, expected", [
    ("go,k/stop,k", {(1, "go:0x1"): (1, 5), (1, "go:0x3"): (2, 22)}),
    ("test:go,k/test:stop,k,sp", {(1, "go:0x1"): (1, 5), (1, "go:0x3"): (2, 22)}),
    ("go,k,who/stop,k", {(2, "go:0x2"): (1, 2)}),
    ("go,k/stop,k,g", {("Global Events", f"go:0x{k}"): time
                       for k, time in [(1, (1, 5)), (2, (1, 2)), (3, (2, 22))]}),
    ("go,k/stop,k,GP", {("Global CPU[0] Events", f"go:0x{k}"): time
                        for k, time in [(1, (1, 5)), (3, (2, 22))]}),
])
def test_a_hook_is_given_or_stored(profile, newest_stock, tmp_path, hook, expected):
    trace = with_pairs()
    given = profile(trace, "-H", hook.replace(",", " , ")).stdout
    assert times_of(given) == expected
    trace.add_option(Id.HOOK, hook)
    assert profile(trace).stdout == profile(trace, "-H", hook).stdout == given
    assert rows_of(newest_stock("report", "--profile", tmp_path / "a.dat").stdout) == rows_of(given)


def test_a_hook_from_an_event_to_itself_gives_its_period(profile):
    assert times_of(profile(with_pairs(), "-H", "go,who/go,who").stdout)[1, "go:0x2"] == (3, 22)


def test_stored_hooks_outlast_convert_and_split(flyrec, tmp_path):
    trace = with_pairs()
    trace.add_option(Id.HOOK, "go,k/stop,k")
    path = trace.write(tmp_path / "a.dat")
    flyrec("convert", "--file-version", "6", "-i", path, "-o", tmp_path / "six.dat")
    flyrec("split", "-i", path, "-o", tmp_path / "part")
    for copy in (tmp_path / "six.dat", *tmp_path.glob("part*")):
        assert flyrec("report", "--profile", copy).stdout == flyrec("report", "--profile",
                                                                    path).stdout


@pytest.mark.parametrize("hook, words", [
    ("go/stop", "no field follows go; the form is [SYSTEM:]EVENT,FIELD"),
    ("go,k", "one '/' must stand between the two events"),
    ("go,k/stop,k,z", "'z' is no flag of a hook"),
    ("go,k/stop,k,who,p", "too many commas follow stop"),
    ("go,k/stap,k", "the trace has no event stap; did you mean stop"),
    ("sched:go,k/stop,k", "the trace has no event sched:go"),
    ("go,j/stop,k", "go has no field j; choose from k, who, common_pid"),
    ("go,k/stop,text", "stop has no number in its field text"),
])
def test_a_bad_hook_is_an_error_if_given_and_a_warning_if_stored(profile, hook, words):
    trace = with_pairs()
    refusal = profile(trace, "-H", hook, status=2)
    assert words in refusal.stderr and refusal.stdout == ""
    trace.add_option(Id.HOOK, hook)
    result = profile(trace)
    assert "is left out: " in result.stderr and words in result.stderr
    assert times_of(result.stdout)[1, "go:0x3"] == 2


def test_starts_past_the_limit_are_told_of_only_if_an_end_needs_them(profile):
    trace = Events()
    for at in range(70):
        trace.plain(10 + at, 0, "go", 1)
    for at in range(64):
        trace.plain(100 + at, 0, "stop", 1)
    assert profile(trace, "-H", "go,k/stop,k").stderr == ""
    trace.plain(200, 0, "stop", 1)
    result = profile(trace, "-H", "go,k/stop,k")
    assert "1 measurement is left out" in result.stderr
    assert rows_of(result.stdout)[1, "go:0x1"].count == 64


def test_nothing_is_timed_across_a_loss(profile):
    trace = Events()
    for at in (10, 110):
        trace.plain(at, 0, "go", 1)
        trace.call(at + 1, 0, 3)
        trace.softirq(at + 2, 0, 1, "raise")
        trace.switch(at + 3, 1, 0)
        trace.irq(at + 4, 0, "eth")
        if at == 10:
            trace.top.cpu(0).new_page(20_000, lost=7)
        trace.irq(at + 10, 0)
        trace.softirq(at + 11, 0, 1)
        trace.softirq(at + 12, 0, 1, "exit")
        trace.wakeup(at + 13, 0, 2, 1)
        trace.switch(at + 14, 1, 2)
        trace.call(at + 15, 0, 3, "exit")
        trace.plain(at + 16, 0, "stop", 1)
    result = profile(trace, "-H", "go,k/stop,k")
    assert times_of(result.stdout) == {
        (0, "sched_switch:R"): (2, 13 + 89), (1, "go:0x1"): (1, 16), (1, "sys_enter:3"): (1, 14),
        (1, "irq_handler_entry:0x9"): (1, 6), (1, "softirq_raise:TIMER"): (1, 9),
        (1, "softirq_entry:TIMER"): (2, 2), (2, "sched_switch:S"): (1, 10),
        (2, "sched_wakeup:0x2"): (2, 2)}
    line = ("THE TRACE IS NOT WHOLE. 7 events were lost, in 1 gap. "
            "5 intervals that cross a gap are left out.")
    assert result.stdout.splitlines()[1] == line
    assert result.stderr == f"flyrec: {line}\n"


def test_what_trace_cmd_pairs_wrongly(profile):
    trace = Events()
    # Woken while it runs, and then preempted.
    trace.wakeup(10, 1, 1)
    trace.switch(20, 0, 0, state=PREEMPTED)
    # Raised by the idle task, and run by another.
    trace.softirq(25, 0, 1, "raise")
    trace.switch(30, 0, 1)
    trace.softirq(32, 0, 1)
    trace.softirq(33, 0, 1, "exit")
    # Never seen before its wake-up.
    trace.wakeup(40, 0, 3, 1)
    trace.switch(45, 1, 3, state=IDLE)
    trace.switch(50, 1, 2, state=BLOCKED)
    trace.switch(60, 1, 0)
    assert times_of(profile(trace).stdout) == {
        (0, "sched_switch:R"): (2, 20 + 60), (1, "sched_switch:R+"): (1, 10),
        (1, "softirq_raise:TIMER"): (1, 7), (1, "softirq_entry:TIMER"): (1, 1),
        (2, "sched_switch:I"): (1, 5), (3, "sched_wakeup:0x3"): (1, 5)}


def test_a_pid_that_is_used_again_starts_a_new_block(profile):
    trace = Events()
    trace.plain(10, 1, "tick", 1)
    trace.switch(20, 1, 0, state=DEAD)
    trace.tasks[2] = "new"
    trace.fork(30, 0, 2, 1)
    trace.switch(40, 1, 2)
    trace.plain(50, 1, "tick", 2)
    trace.switch(60, 1, 0)
    assert profile(trace).stdout.endswith(
        "\ntask: two-2\n  Event: tick:0x1 (1)\n\ntask: new-2\n  Event: tick:0x2 (1)\n")


def test_an_event_with_no_partner_is_counted(profile):
    trace = Events()
    trace.irq(10, 0, "eth")
    trace.call(20, 0, 3)
    assert times_of(profile(trace).stdout) == {(1, "irq_handler_entry:0x9"): 1,
                                               (1, "sys_enter:0x3"): 1}


@pytest.mark.parametrize("layout", [{}, {"big_endian": True, "long_size": 4}])
def test_calls_with_and_without_entries(profile, layout):
    trace = Kernel(**layout)
    trace.add({1000: trace.entry(1, func=0x1000), 2000: trace.entry(1, func=0x2000, depth=1),
               3000: trace.exit(1, func=0x2000, depth=1), 9000: trace.exit(1, func=0x1000)})
    assert times_of(profile(trace).stdout) == {(1, "func: f()"): (1, 8), (1, "func: g()"): (1, 1)}
    trace = Kernel(**layout)
    trace.add({9000: trace.exit(1, func=0x1000, calltime=100, rettime=5100)})
    assert times_of(profile(trace).stdout) == {(1, "func: f()"): (1, 5)}


def test_a_stack_is_its_events_though_the_calls_that_took_it_were_traced(profile):
    """As function_graph has it on Linux 5.10."""
    trace = Events()
    graph = ["unsigned long func", "int depth"]
    function = ["unsigned long ip", "unsigned long parent_ip"]
    trace.plain(10, 0, "tick", 1)
    trace.event(11, 0, "ftrace:funcgraph_entry", graph, func=0x7000)
    trace.event(12, 0, "ftrace:funcgraph_exit", graph, func=0x7000)
    trace.stack(13, 0, "a")
    trace.plain(20, 0, "tick", 2)
    trace.event(21, 0, "ftrace:function", function, ip=0x7000, parent_ip=0x8004)
    trace.stack(22, 0, "b")
    trace.plain(30, 0, "tick", 3)
    trace.event(31, 0, "ftrace:function", function, ip=0x3000, parent_ip=0x4004)
    trace.stack(32, 0, "cd")
    trace.plain(40, 0, "tick", 3)
    trace.event(41, 0, "ftrace:funcgraph_entry", graph, func=0x5000)
    trace.stack(42, 0, "e")
    trace.event(43, 0, "ftrace:funcgraph_exit", graph, func=0x5000)
    assert {key: row.tree[1].split()[1] for (_, key), row in rows_of(profile(trace).stdout).items()
            if row.tree} == {"tick:0x1": "a", "tick:0x2": "b", "func: c()": "c", "func: e()": "e"}


def test_filters_and_cpus_choose_what_counts(profile):
    assert {block for block, _ in rows_of(profile(with_every_row(), "--cpu", "1").stdout)} == {2}
    assert times_of(profile(with_every_row(), "-F", "tick").stdout) == {
        (1, "tick:0xfffffffffffffffb"): 3}


@pytest.mark.parametrize("options, pids", [(["--pid", "3"], {3}), (["--comm", "one"], {1, 3})])
def test_chosen_tasks_are_printed_whole_and_alone(profile, options, pids):
    every = rows_of(profile(with_every_row()).stdout)
    chosen = profile(with_every_row(), *options)
    assert rows_of(chosen.stdout) == {key: row for key, row in every.items() if key[0] in pids}
    assert chosen.stderr == ""
    absent = profile(with_every_row(), options[0], "77")
    assert absent.stdout == "cpus=2\n" and "the profile has no task" in absent.stderr


def test_keys_past_the_limit_of_rows_are_counted_together(fast_flyrec, tmp_path):
    trace = Kernel()
    tick = trace.add_format("test", "tick", ["int n"], '""')
    count, per_page, head = 1_000_000 + 10, 250, struct.pack("<I", 3) + tick(1)[:8]
    for first in range(0, count, per_page):
        events = b"".join(head + n.to_bytes(4, "little")
                          for n in range(first, min(first + per_page, count)))
        trace.top.cpu(0).raw_pages((struct.pack("<QQ", first, len(events)) + events).ljust(4096))
    result = fast_flyrec("report", "--profile", trace.write(tmp_path / "a.dat"))
    assert result.stdout.endswith("  Event: tick:0xf423f (1)\n  Event: tick:(other) (10)\n")
    assert "further values are counted as (other)" in result.stderr


def test_each_file_has_its_own_tasks(flyrec, tmp_path):
    first, second = with_pairs().write(tmp_path / "a.dat"), Events().write(tmp_path / "b.dat")
    text = flyrec("report", "--profile", "-t", "-H", "go,k/stop,k", first, second).stdout
    assert text.startswith("a.dat: cpus=2\n\ntask: one-1\n") and text.endswith("\nb.dat: cpus=2\n")
    assert "Max: 5000(ts:0.000015000)" in text


def test_names_stay_on_their_lines(profile):
    text = profile(with_hostile_names(), "--by-comm").stdout
    assert "group: a\\x0ab\n" in text and "\x1b" not in text


def wake_up_times(raw_report):
    """By row: from a task's latest wake-up until it runs, unless it was running or in state R."""
    woken, states, times = {}, {}, {}
    for seconds, ns, wakee, prev, state, following in re.findall(
            r" (\d+)\.(\d{9}): sched_(?:wakeup: .* pid=(\d+)|"
            r"switch: .*prev_pid=(\d+) .*prev_state=(\w+) .*next_pid=(\d+))", raw_report):
        woken.pop(prev, None)
        states[prev] = state and int(state, 0)
        if wakee:
            if states.get(wakee) != 0:
                woken[wakee] = int(seconds + ns)
        elif following in woken:
            times.setdefault((int(following), f"sched_wakeup:{int(following):#x}"), []).append(
                int(seconds + ns) - woken.pop(following))
    return {key: (len(each), sum(each), max(each), min(each)) for key, each in times.items()}


@pytest.mark.parametrize("name", ["kinds/function_graph", "kinds/function", "kinds/all-events",
                                  "kinds/rt-hog", "kinds/sched-v6", "kinds/timerlat"])
def test_real_recordings_agree_with_trace_cmd(flyrec, newest_stock, shared, name):
    path = shared / f"traces/{name}.dat"
    theirs = newest_stock("report", "--profile", "-G", path).stdout
    theirs = rows_of(theirs.replace("switch:K", "switch:I").replace("switch:W", "switch:R+"))
    ours = rows_of(flyrec("report", "--profile", "-G", path).stdout)
    assert len(theirs) > 15
    for (block, key), row in theirs.items():
        if key.startswith("softirq_raise:"):
            # Where a raise was not recorded, trace-cmd takes an older one.
            assert ours[block, key].min == row.min and ours[block, key].count <= row.count
        elif not key.startswith("sched_wakeup:") and (block, key) != (0, "sched_switch:R"):
            assert ours[block, key] == row, (block, key)
    assert {key: row[:4] for key, row in ours.items() if key[1].startswith("sched_wakeup:")} == (
        wake_up_times(newest_stock("report", "-t", "-R", path).stdout))
    assert {key.split(":")[0] for _, key in ours.keys() - theirs.keys()} <= {
        "sched_wakeup", "sys_enter"}


def test_the_planted_delay_is_the_longest_wake_up(flyrec, shared):
    text = flyrec("report", "--profile", "--by-comm", shared / "traces/kinds/rt-hog.dat").stdout
    assert round(rows_of(text)["group: cyclictest", "sched_wakeup:0x0"].max / 1e6, 1) == 83.3


@pytest.mark.parametrize("args, words", [
    (["report", "-G"], "-G is for a profile; add --profile"),
    (["report", "--by-comm"], "--by-comm is for a profile"),
    (["report", "-H", "a,b/c,d"], "-H is for a profile"),
    (["record", "--private", "-F", "-c", "-H", "a,b/x:y.o,d", "true"], "not a scriptlet"),
    (["record", "--private", "-H", "a,b", "true"], "-H: one '/' must stand"),
    (["record", "--private", "--profile", "-S", "true"], "nothing to record"),
    (["profile", "--private", "-S", "true"], "nothing to record"),
    (["profile", "--private", "-p", "wakeup", "true"], "a latency tracer keeps one worst case"),
])
def test_mistakes_in_a_request(flyrec, tmp_path, args, words):
    assert words in flyrec(*args, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_an_output_that_cannot_be_written_is_refused_before_the_command_runs(flyrec, tmp_path):
    trace = Events().write(tmp_path / "a.dat")
    for path, status, words in [(trace, 2, "is a trace"), (tmp_path / "no/file", 1, "No such")]:
        assert words in flyrec("profile", "--private", "-F", "-o", path, "touch", tmp_path / "ran",
                               status=status).stderr
    assert list(tmp_path.iterdir()) == [trace]
