# SPDX-License-Identifier: MIT
"""`summary`: thread states, waits after preemption, what comes first, --task and --sort."""
import json
import os
import re
import shlex
import subprocess
from collections import defaultdict

import pytest

from harness.kernel import HOSTILE_NAMES, Kernel, with_hostile_names
from harness.perfetto import export
from harness.programs import ROOT, Program, measured

BESIDE_PERF = ROOT / "utest/traces/beside-perf.dat"
MS = 1_000_000
RUNNABLE, BLOCKED, EXITED = 0, 2, 16
STATES = ("running", "runnable", "sleeping", "blocked")
CLONE_THREAD = 0x10000
RECORDING = 0xf109


def summarize(flyrec, *args):
    return json.loads(flyrec("summary", "--json", *args).stdout)


def cells(rows, *keys):
    return [tuple(row.get(key) for key in keys) for row in rows]


def commands_in(text):
    return re.findall(r"(?m)^ +(flyrec explain .*)$", text)


def two_tasks():
    """Task 1 is woken, preempted, blocked and put to sleep; task 2 runs in between."""
    trace = Kernel()
    trace.add({
        1000: trace.switch(0, 2), 1100: trace.waking(2, pid=1, prio=120), 1110: trace.wake(2, 1),
        1200: trace.switch(2, 1, RUNNABLE), 1500: trace.switch(1, 2, RUNNABLE),
        6500: trace.switch(2, 1, RUNNABLE), 6600: trace.switch(1, 2, BLOCKED),
        7000: trace.wake(2, 1), 7020: trace.switch(2, 1, RUNNABLE), 7100: trace.switch(1, 2),
        7110: trace.enter(2, id=1), 7120: trace.leave(2, id=1),
        7130: trace.irq(2, irq=5, name="disk"), 7140: trace.irq_exit(2, irq=5),
        9000: trace.wake(2, 1), 9030: trace.switch(2, 1, RUNNABLE),
        9100: trace.enter(1, id=2), 9900: trace.leave(1, id=2), 11000: trace.other(1)})
    return trace


def test_states_and_waits_of_a_task(flyrec, tmp_path):
    summary = summarize(flyrec, two_tasks().write(tmp_path / "a.dat"))
    one = {part: next(row for row in summary[part] if row["pid"] == 1)
           for part in ("thread_states", "waits", "wakeups", "worst_waits")}
    assert cells([one["thread_states"]], *STATES, "total") == [(2450, 5150, 1900, 400, 9900)]
    assert cells([one["waits"]], "count", "preempted", "total", "median", "from", "to") == [
        (4, 1, 5140, 30, 1500, 6500)]
    assert cells([one["wakeups"]], "count", "total", "median", "max") == [(3, 140, 30, 90)]
    assert cells([one["worst_waits"]], "max", "after", "behind", "waker") == [
        (5000, "preemption", "two", None)]
    assert [row["pid"] for row in summary["wakeups"]] == [1]


def check_against_perfetto(flyrec, path, folder):
    summary = summarize(flyrec, path)
    end = max(row["to"] for row in summary["coverage"] if not row["instance"])
    theirs = export(flyrec, folder, path, states="""
        select tid, state, ts, dur from thread_state join thread using (utid)""")["states"]
    keys = {"Running": "running", "R": "runnable", "R+": "runnable", "S": "sleeping",
            "I": "sleeping", "D": "blocked"}
    exact = 0
    for row in summary["thread_states"]:
        states = sorted((ts, dur, state) for tid, state, ts, dur in theirs if tid == row["pid"])
        # Perfetto gives no length to the state that the trace ends in.
        expected = {key: sum(end - ts if dur < 0 else dur for ts, dur, state in states
                             if keys.get(state) == key) for key in STATES}
        found = {key: row[key] for key in STATES}
        if row["name"].startswith("flyrec"):
            continue
        if any(first[2] in ("S", "D", "I") and second[2] == "Running"
               for first, second in zip(states, states[1:])):
            # Perfetto ignores a sched_waking that comes before its task has left the CPU.
            assert found["running"] == expected["running"]
            assert row["total"] == pytest.approx(sum(expected.values()), rel=0.01)
        elif states[-1][2] in keys:
            assert found == expected, row["name"]
            exact += 1
        elif states[0][2] == "Running":
            # Perfetto does not count the wait from sched_wakeup_new.
            wait = summarize(flyrec, path, "--to", f"{states[0][0]}ns", "--task", row["pid"])
            expected["runnable"] += wait["wakeups"][0]["total"]
            assert found == expected, row["name"]
        else:
            # Until its exec, the command has the recorder's name, and its first wait is in doubt.
            assert found["running"] == expected["running"]
            assert found == pytest.approx(expected, abs=row["total"] / 100)
    assert exact > 8


@pytest.mark.parametrize("name", ["preempted", "throttled", "off-cpu"])
def test_planted_states_agree_with_perfetto(flyrec, shared, tmp_path, name):
    check_against_perfetto(flyrec, shared / f"traces/causes/{name}.dat", tmp_path)


def test_states_agree_with_perfetto(flyrec, tmp_path):
    check_against_perfetto(flyrec, BESIDE_PERF, tmp_path)


def test_waits_agree_with_perf_sched_timehist(flyrec):
    """A guest ran flyrec under `perf record`, and the text has timehist's rows for five tasks."""
    found = defaultdict(lambda: defaultdict(list))
    was_preempted = {}
    for pid, wait, delay, run, state in re.findall(
            r"\[(\d+)\] +([\d.]+) +([\d.]+) +([\d.]+) +(\w)",
            BESIDE_PERF.with_suffix(".timehist.txt").read_text()):
        times = found[int(pid)]
        times["cpu_time"].append(float(run) * MS)
        times["waits"].append(float(wait if was_preempted.get(pid) else delay) * MS)
        if not was_preempted.get(pid):
            times["wakeups"].append(float(delay) * MS)
        # perf 6.1 prints R+ as W.
        was_preempted[pid] = state in "RW"
    summary = summarize(flyrec, BESIDE_PERF)
    assert len(found) == 5
    for pid, parts in found.items():
        for part, times in parts.items():
            (row,) = (row for row in summary[part] if row["pid"] == pid)
            # Each tool reads the clock for itself, some microseconds apart in an emulator.
            assert row["count"] == len(times)
            assert row["total"] == pytest.approx(sum(times), abs=50_000 * len(times))
            assert row["max"] == pytest.approx(max(times), abs=50_000)


def test_planted_waits_lead_the_screen(flyrec, shared):
    causes = shared / "traces/causes"
    assert flyrec("summary", causes / "preempted.dat").stdout.split("for a CPU\n")[1].startswith(
        "  control-loop (pid 195, RT 50) waited 108 ms on CPU 1 behind hog (pid 200, RT 90).")
    first = summarize(flyrec, causes / "throttled.dat")["thread_states"][0]
    assert (first["name"], round(first["runnable"] / 1e9, 1)) == ("cpu_fp", 1.7)
    assert re.search(r"cpu_fp .* idle, as when a task is throttled",
                     flyrec("summary", causes / "throttled.dat").stdout)
    assert not any(row["unknown_time"] for row in
                   summarize(flyrec, causes / "timerlat-interrupt.dat")["worst_waits"])


def test_the_application_leads_kernel_threads_and_the_recorder_comes_last(flyrec, tmp_path):
    trace, now = Kernel(), 10
    trace.add({now: trace.switch(0, 1)})
    for pid, (name, prio, wait) in enumerate([
            ("migration/0", 0, 3000), ("app", 120, 68 * MS), ("flyrec-reader", 100, 900 * MS),
            ("ksoftirqd/0", 120, 100 * MS), ("control", 9, 2 * MS), ("audio", 9, 5000)], 10):
        trace.tasks[pid] = name
        trace.add({now + 1: trace.wake(1, pid, prio=prio), now + 1 + wait: trace.switch(1, pid, 1),
                   now + 2 + wait: trace.switch(pid, 1)})
        now += wait + 2
    path = trace.write(tmp_path / "a.dat")
    summary = summarize(flyrec, path)
    order = ["control", "app", "ksoftirqd/0", "audio", "migration/0", "flyrec-reader"]
    for part, expected in ("worst_waits", order[:-1]), ("waits", order), ("wakeups", order):
        assert [row["name"] for row in summary[part]] == expected
    assert summary["thread_states"][-1]["name"] == summary["cpu_time"][-1]["name"] == order[-1]
    assert summarize(flyrec, path, "--task", order[-1])["worst_waits"][0]["max"] == 900 * MS
    for key, expected in [("max", ["ksoftirqd/0", "app", "control", "audio", "migration/0"]),
                          ("name", sorted(order[:-1])), ("bytes", order[:-1])]:
        rows = summarize(flyrec, path, "--sort", key)["waits"]
        assert [row["name"] for row in rows] == [*expected, order[-1]]
    assert "such as total" in flyrec("summary", path, "--sort", "slow", status=2).stderr


def test_a_triggered_file_opens_with_its_trigger(flyrec, tmp_path):
    trace = two_tasks()
    trigger = trace.add_format("flyrec", "flyrec_trigger", ["__data_loc char[] text"], '""')
    trace.add({5 * MS: trigger(7, text="latency <\x1b")})
    path = trace.write(tmp_path / "a.dat")
    assert flyrec("summary", path).stdout.splitlines()[:2] == [
        r"Triggered at 0.005000: latency <\x1b", f"    flyrec explain -i {path}"]
    assert r"<p>Triggered at 0.005000: latency &" in flyrec("summary", "--html", "-", path).stdout
    summary = summarize(flyrec, path)
    assert cells(summary["triggers"], "name", "from") == [("latency <\x1b", 5 * MS)]
    # Nothing is known of the time between the last event and the recorder's remark.
    assert cells(summary["thread_states"], "pid", *STATES) == cells(
        summarize(flyrec, two_tasks().write(path))["thread_states"], "pid", *STATES)


def test_task_narrows_every_table(flyrec, tmp_path):
    trace = two_tasks()
    trace.add({500: trace.newtask(3, pid=2, clone_flags=CLONE_THREAD)}, cpu=1)
    path = trace.write(tmp_path / "a.dat")
    for task, pid, longest_call in [("1", 1, 800), ("one", 1, 800), ("two", 2, 10), ("3", 2, 10),
                                    ("three", 2, 10)]:
        summary = summarize(flyrec, path, "--task", task)
        for part in ("thread_states", "cpu_time", "waits", "worst_waits"):
            assert [row["pid"] for row in summary[part]] == [pid]
        assert [row["max"] for row in summary["syscalls"]] == [longest_call]
        assert "interrupts" not in summary and summary["worst_waits"][0]["behind_pid"] == 3 - pid
    for task in ("on", "77"):
        assert f"process '{task}'" in flyrec("summary", path, "--task", task, status=2).stderr


def test_each_table_names_the_command_for_its_worst_case(flyrec, tmp_path):
    path = two_tasks().write(tmp_path / "a b.dat")
    start = ["flyrec", "explain", "--nodate", "-i", str(path)]
    commands = commands_in(flyrec("summary", "--nodate", path).stdout)
    worst_wait = ["--task", "1", "--from", "0.000001", "--to", "0.000007"]
    assert [shlex.split(command) for command in commands] == [start + rest for rest in [
        worst_wait, ["--task", "2"], worst_wait,
        ["--task", "1", "--from", "0.000001", "--to", "0.000002"],
        ["--span", "syscall 2"], ["--span", "irq 5 disk"]]]
    summary = summarize(flyrec, "--nodate", path)
    assert summary["worst_waits"][0]["explain"] == commands[0]
    assert summary["worst_waits"][0]["command"].startswith("flyrec report --nodate -i ")
    assert summary["interrupts"][0]["explain"] == f"{commands[-1]} --from 0.000007 --to 0.000008"
    page = flyrec("summary", "--html", "-", path).stdout
    assert page.count("<code>flyrec explain") == len(commands) + 2


def test_the_commands_explain_the_intervals_of_their_rows(flyrec, shared):
    summary = summarize(flyrec, shared / "traces/causes/inversion.dat")
    for part in ("worst_waits", "waits", "spans"):
        explained = flyrec(*shlex.split(summary[part][0]["explain"])[1:], "--json").stdout
        cause = json.loads(explained)["cause"]
        assert (cause["kind"], cause["name"]) == ("preempted", "hog")


def test_a_hostile_name_is_one_word_of_a_command(flyrec, tmp_path):
    rows = summarize(flyrec, with_hostile_names().write(tmp_path / "a.dat"))["spans"]
    script = "flyrec() { printf '%s\\0' \"$5\"; }\n" + "\n".join(row["explain"] for row in rows)
    words = subprocess.check_output(["bash", "-c", script]).split(b"\0")[:-1]
    assert {os.fsdecode(word) for word in words} == set(HOSTILE_NAMES)


def test_shares_of_a_cpu_depend_on_no_filter_and_no_other_file(flyrec, tmp_path):
    path, later = two_tasks().write(tmp_path / "a.dat"), Kernel()
    later.add({900 * MS: later.switch(0, 1), 901 * MS: later.switch(1, 0),
               904 * MS: later.switch(0, 1)})
    later = later.write(tmp_path / "b.dat")
    alone = [summarize(flyrec, file) for file in (path, later)]
    for part in ("cpu_time", "thread_states", "cpus"):
        assert sorted(cells(summarize(flyrec, path, later)[part], "file", "percent")) == sorted(
            cells(alone[0][part] + alone[1][part], "file", "percent"))
    assert {row["explain"] for row in summarize(flyrec, path, later)["cpu_time"]} == {
        f"flyrec explain -i {file} --task {pid}"
        for file, pid in [(path, 1), (path, 2), (later, 1)]}
    assert "CPU 0 in b.dat was 25% busy" in flyrec("summary", path, later).stdout
    for options in (["-F", "sched_wakeup"], ["-v", "-F", "sched_switch"], ["--task", "one"]):
        assert summarize(flyrec, path, *options)["cpus"] == alone[0]["cpus"]


@pytest.mark.parametrize("ends", [True, False], ids=["runs", "starves"])
def test_a_wait_is_followed_through_every_migration(flyrec, tmp_path, ends):
    trace = Kernel()
    trace.tasks[4] = "four"
    move = trace.add_format("sched", "sched_migrate_task",
                            ["pid_t pid", "int orig_cpu", "int dest_cpu"], '""')
    trace.formats.remove(trace.migrate)
    trace.add({n: trace.switch(0, 0) for n in range(1, 100)})
    for cpu in range(3):
        trace.add({100 + cpu: trace.switch(0, 1 + cpu)}, cpu=cpu)
    trace.add({1000: trace.wake(1, 4), 1100: move(1, pid=4, orig_cpu=0, dest_cpu=1),
               1300: move(1, pid=4, orig_cpu=1, dest_cpu=2),
               1700: move(1, pid=4, orig_cpu=2, dest_cpu=1)})
    trace.add({2500: trace.switch(2, 4) if ends else trace.other(2)}, cpu=1)
    (wait,) = summarize(flyrec, trace.write(tmp_path / "a.dat"))["worst_waits"]
    assert cells(wait["ran_instead"], "name", "total") == [("two", 1000), ("three", 400),
                                                           ("one", 100)]
    assert cells([wait], "cpu", "unknown_time", "unfinished") == [(1, 0, None if ends else 1)]


def test_cpus_that_a_whole_trace_seldom_shows_raise_no_alarm(flyrec, tmp_path):
    trace = Kernel()
    trace.add({1000: trace.call(1, name=1)})
    trace.add({9000: trace.back(1, name=1)}, cpu=1)
    assert summarize(flyrec, trace.write(tmp_path / "a.dat"))["notes"] == [
        "The trace is whole: no event was lost.", "It runs from 0.000001 to 0.000009."]
    trace.top.cpu(1).new_page(9500, lost=3).event(9500, trace.other())
    assert "There is no time at which all CPUs have events." in summarize(
        flyrec, trace.write(tmp_path / "a.dat"))["notes"]


def test_ended_tasks_keep_their_states_and_both_kinds_of_wait(flyrec, tmp_path):
    trace, count = Kernel(), 9000
    for n in range(count):
        pid, now = 10 + n, 100 * (n + 1)
        trace.tasks[pid] = "cc"
        trace.add({now: trace.wake(0, pid), now + 1: trace.switch(0, pid),
                   now + 3: trace.switch(pid, 0, RUNNABLE), now + 10: trace.switch(0, pid),
                   now + 13: trace.switch(pid, 0, EXITED)})
    summary = summarize(flyrec, trace.write(tmp_path / "a.dat"))
    assert [sum(row[key] for row in summary[part]) for part, key in [
        ("thread_states", "running"), ("thread_states", "runnable"), ("waits", "preempted"),
        ("waits", "total"), ("wakeups", "total")]] == [count * n for n in (5, 8, 1, 8, 1)]
    assert summary["thread_states"][0]["explain"].endswith(" --task cc")


@pytest.mark.parametrize("has_births, listed", [(True, {1, 2, 4}), (False, {1, 2, 3, 4})])
def test_the_file_says_which_tasks_were_followed(flyrec, tmp_path, has_births, listed):
    """Task 2 is a child of 1, and 3 is not. 4 leaves the CPU idle, so it too must be followed."""
    trace = Kernel()
    trace.add_option(RECORDING, "buffer \npids 1\nchildren 1\n")
    trace.add({100: trace.switch(0, 1)})
    if has_births:
        fork = trace.add_format("sched", "sched_process_fork", ["pid_t child_pid"], '""')
        trace.add({150: fork(1, child_pid=2)})
    trace.add({200: trace.switch(1, 2, RUNNABLE), 300: trace.switch(2, 1),
               400: trace.switch(1, 3, RUNNABLE), 500: trace.switch(3, 1),
               600: trace.switch(1, 4), 700: trace.switch(4, 0)})
    summary = summarize(flyrec, trace.write(tmp_path / "a.dat"))
    assert {row["pid"] for row in summary["thread_states"]} == listed
    # Every switch follows on, yet other tasks may have run while the CPU seemed idle.
    assert "cpus" not in summary and any("only some tasks" in note for note in summary["notes"])


def test_a_kernel_thread_that_only_meets_the_followed_tasks_is_left_out(flyrec, shared):
    summary = summarize(flyrec, shared / "traces/causes/off-cpu-stacks.dat")
    assert {row["name"] for row in summary["thread_states"]} == {"offcpu", "backend"}


def crowd(count, turns):
    """So many tasks, which stay alive. Each in turn wakes the next, and is put to sleep."""
    trace = Kernel()
    for n in range(count * turns):
        pid, following = 10 + n % count, 10 + (n + 1) % count
        trace.add({1000 * n + 1: trace.wake(pid, following),
                   1000 * n + 2 + n // count: trace.switch(pid, following)})
    return trace


def test_a_crowd_of_tasks_keeps_its_figures(flyrec, tmp_path):
    """Past 16,384 tasks the figures are packed, and past three waits they need cells."""
    summary = summarize(flyrec, crowd(16500, 4).write(tmp_path / "a.dat"))
    assert len(summary["wakeups"]) == len(summary["thread_states"]) == 16500
    assert set(cells(summary["wakeups"], "count", "total", "median", "max")) == {(4, 10, 2, 4)}
    assert {row["runnable"] for row in summary["thread_states"]} == {10}


def woken_and_preempted(count):
    """So many named tasks, with times as large as real ones."""
    trace = Kernel()
    for pid in range(10, 10 + count):
        trace.tasks[pid] = f"w{pid}"
        trace.add({10**11 + pid * MS + 1000 * us: event for us, event in [
            (0, trace.wake(0, pid)), (20, trace.switch(0, pid)),
            (300, trace.switch(pid, 0, RUNNABLE)), (400, trace.switch(0, pid)),
            (700, trace.switch(pid, 0))]})
    return trace


def test_packed_tasks_keep_their_wakeups_apart(flyrec, tmp_path):
    summary = summarize(flyrec, woken_and_preempted(16500).write(tmp_path / "a.dat"))
    assert set(cells(summary["waits"], "count", "total", "median")) == {(2, 120_000, 20_000)}
    assert {(row["count"], row["total"], row["to"] - row["pid"] * MS)
            for row in summary["wakeups"]} == {(1, 20_000, 10**11 + 20_000)}


def test_half_a_million_tasks_fit_in_200_mib(fast_flyrec, tmp_path):
    """So many take too long to generate, so it extends the line through two smaller traces."""
    def peak(count):
        path = woken_and_preempted(count).write(tmp_path / "a.dat")
        # With several CPUs, the threads' buffers vary by a MiB, which the line would multiply.
        pinned = "-c", str(min(os.sched_getaffinity(0))), fast_flyrec.path
        return max(measured(Program("taskset"), *pinned, "summary", option, path)[1]
                   for option in ("--rows=all", "--json", "--csv"))

    fewer, more = peak(31250), peak(62500)
    assert more + 14 * (more - fewer) < 200 << 20
