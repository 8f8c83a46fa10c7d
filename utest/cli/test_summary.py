# SPDX-License-Identifier: MIT
"""`summary`: its figures, against trace-cmd's text and against traces made to order."""
import csv
import json
import math
import os
import re
import subprocess
from collections import defaultdict

import pytest

from harness.kernel import HOSTILE_NAMES, Kernel, in_disorder, with_hostile_names
from harness.programs import helper, on_terminal
from harness.tracegen import Id, Trace

LINE = re.compile(r"(?m)^.*?-(\d+) +\[(\d+)\].*? (\d+)\.(\d{9}): (\w+): +(.*)$")


def summarize(flyrec, *args):
    return json.loads(flyrec("summary", "--json", *args).stdout)


def columns(rows, *keys):
    return sorted(tuple(row.get(key) for key in keys) for row in rows)


def intervals_in(report):
    """{part: {pid or name: durations}}, worked out the plain way from a report with no loss."""
    found, opened = defaultdict(lambda: defaultdict(list)), {}

    def close(part, where):
        if (part, where) in opened:
            key, since = opened.pop((part, where))
            found[part][key].append(now - since)

    for pid, cpu, seconds, ns, event, text in LINE.findall(report):
        now, fields = int(seconds + ns), dict(re.findall(r"(\w+)=(\S+)", text))
        if event == "sched_switch":
            prev, following = int(fields["prev_pid"]), int(fields["next_pid"])
            close("cpu_time", cpu)
            close("wakeups", following)
            opened.pop(("wakeups", prev), None)
            opened["cpu_time", cpu] = following, now
        elif event in ("sched_wakeup", "sched_wakeup_new"):
            opened["wakeups", int(fields["pid"])] = int(fields["pid"]), now
        elif event == "irq_handler_entry":
            opened["interrupts", cpu] = f"irq {fields['irq']} {fields['name']}", now
        elif event == "softirq_entry":
            opened["interrupts", int(pid)] = f"softirq {fields['action'][:-1]}", now
        elif event in ("irq_handler_exit", "softirq_exit"):
            close("interrupts", cpu if event == "irq_handler_exit" else int(pid))
        elif event.startswith("sys_enter_"):
            opened["syscalls", pid] = event[len("sys_enter_"):], now
        elif event.startswith("sys_exit"):
            close("syscalls", pid)
    return found


def check_spread(row, durations):
    assert (row["count"], row["total"], row["max"]) == (
        len(durations), sum(durations), max(durations))
    for key, share in (("median", 50), ("p99", 99)):
        exact = sorted(durations)[math.ceil(len(durations) * share / 100) - 1]
        assert row[key] == pytest.approx(exact, rel=1 / 128 if len(durations) > 256 else 0)


@pytest.mark.parametrize("name, parts", [("rt-hog", ["wakeups", "interrupts"]),
                                         ("all-events", ["wakeups", "interrupts", "syscalls"])])
def test_figures_agree_with_the_text_of_trace_cmd(flyrec, stock, shared, name, parts):
    path = shared / f"traces/kinds/{name}.dat"
    report = stock("report", "-t", "-N", "-i", path).stdout
    expected, summary = intervals_in(report), summarize(flyrec, path)
    assert summary["whole"] and summary["events"] == len(LINE.findall(report))
    for part in parts:
        rows = {row.get("pid", row["name"]): row for row in summary[part]}
        assert len(expected[part]) > 3
        for key, durations in expected[part].items():
            check_spread(rows[key], durations)
    assert {row["pid"] for row in summary["wakeups"]} == set(expected["wakeups"])
    # Each CPU's first and last runs have only one switch.
    extra = [row["count"] - len(expected["cpu_time"][row["pid"]]) for row in summary["cpu_time"]]
    assert min(extra) == 0 and sum(extra) <= 2 * len(summary["cpus"])
    for row, more in zip(summary["cpu_time"], extra):
        assert more or row["total"] == sum(expected["cpu_time"][row["pid"]])


def test_kernel_functions_agree_with_trace_cmd(flyrec, stock, shared):
    path = shared / "traces/kinds/function_graph.dat"
    stacks, calls, own = defaultdict(list), defaultdict(list), defaultdict(int)
    for pid, cpu, _, _, event, text in LINE.findall(stock("report", "-t", "-R", "-i", path).stdout):
        fields, stack = dict(re.findall(r"(\w+)=(\S+)", text)), stacks[int(pid) or cpu]
        if event == "funcgraph_entry":
            stack.append([fields["func"], 0])
        elif event == "funcgraph_exit" and stack:
            name, inside = stack.pop()
            calls[name].append(int(fields["rettime"], 16) - int(fields["calltime"], 16))
            own[name] += calls[name][-1] - inside
            if stack:
                stack[-1][1] += calls[name][-1]
    assert len(calls) > 100
    assert columns(summarize(flyrec, path)["functions"], "name", "count", "own", "max") == sorted(
        (name, len(times), own[name], max(times)) for name, times in calls.items())


def test_the_worst_wait_is_explained_and_its_command_shows_it(flyrec, shared, tmp_path):
    path = tmp_path / "it's $(here)\n.dat"
    path.symlink_to(shared / "traces/kinds/rt-hog.dat")
    lines = flyrec("summary", "--align-ts", "-i", path, "--ts-offset", "-1s").stdout.splitlines()
    assert len(lines) <= 60 and "whole: no event was lost" in "".join(lines[:3])
    at = lines.index("Longest waits for a CPU")
    assert lines[at + 1] == (
        "  cyclictest (pid 362, RT 90) waited 83.3 ms on CPU 1 behind hog (pid 352, RT 95).")
    shown = subprocess.check_output(["bash", "-c", f"{flyrec.path.parent}/{lines[at + 3].strip()}"],
                                    text=True).splitlines()
    assert "sched_waking" in shown[1] and "pid=362" in shown[1]
    assert any("==> cyclictest:362" in line for line in shown[-2:])


def test_a_wait_is_shared_out_among_what_ran_and_real_time_comes_first(flyrec, tmp_path):
    trace = Kernel()
    trace.add({10: trace.switch(0, 1), 90: trace.irq(1, irq=5, name="disk"),
               100: trace.waking(1, pid=3, prio=9, common_flags=8), 110: trace.wake(1, 3, prio=9),
               120: trace.irq_exit(1, irq=5), 200: trace.migrate(1, pid=3),
               1000: trace.wake(1, 2), 9000: trace.switch(1, 2)})
    trace.add({20: trace.switch(0, 2), 600: trace.switch(2, 3), 700: trace.switch(3, 0)}, cpu=1)
    path = trace.write(tmp_path / "a.dat")
    first, second = summarize(flyrec, path)["worst_waits"]
    assert columns([first], "name", "max", "queued_on", "cpu", "woken_from") == [
        ("three", 490, 0, 1, "irq 5 disk")]
    assert columns(first["ran_instead"], "name", "total") == [("one", 90), ("two", 400)]
    assert columns([second], "name", "max", "waker", "behind") == [("two", 8000, "one", "one")]
    for options, pids in [(["--cpu", "1"], [3]), (["--from", "500ns"], [2]), (["--to", "1us"], [3]),
                          (["-F", "sched_switch: next_pid == 2"], [2]),
                          (["-v", "-F", "sched_switch: next_pid == 2"], [3])]:
        assert [row["pid"] for row in summarize(flyrec, path, *options)["wakeups"]] == pids


@pytest.mark.parametrize("lossy_cpu", [None, 0, 1])
def test_no_interval_crosses_a_loss(flyrec, tmp_path, lossy_cpu):
    trace = Kernel()
    trace.add({10: trace.switch(0, 1), 20: trace.wake(1, 2), 30: trace.enter(1, id=1),
               40: trace.begin(1, name=1), 50: trace.issue(1, sector=8, nr_sector=1, rwbs="R"),
               60: trace.irq(1, irq=5, name="disk")})
    trace.add({15: trace.other()}, cpu=1)
    if lossy_cpu is not None:
        trace.top.cpu(lossy_cpu).new_page(100, lost=7)
    trace.add({100: trace.irq_exit(1, irq=5), 110: trace.complete(sector=8, nr_sector=1, rwbs="R"),
               120: trace.end(1, name=1), 130: trace.leave(1, id=1), 140: trace.switch(1, 2)})
    # The loss on this CPU comes to light only after all those have ended.
    trace.add({500: trace.other()}, cpu=1)
    path = trace.write(tmp_path / "a.dat")
    summary = summarize(flyrec, path)
    kept = {part: summary[part][0]["max"] for part in
            ("wakeups", "syscalls", "spans", "block_io", "interrupts") if part in summary}
    assert kept == {0: {}, 1: {"interrupts": 40}, None: {
        "wakeups": 120, "syscalls": 100, "spans": 80, "block_io": 60, "interrupts": 40}}[lossy_cpu]
    assert summary["cpu_time"][0]["total"] == (50 + 40 if lossy_cpu == 0 else 130)
    assert summary["left_out"] == 5 - len(kept)
    assert summary["common_window"] == {"from": 15, "to": 140}
    assert summary["whole"] == (lossy_cpu is None)
    assert ("NOT WHOLE. 7 events were lost" in flyrec("summary", path).stdout) != summary["whole"]


@pytest.mark.parametrize("lossy_cpu", [1, 2], ids=["after-events", "with-no-event"])
def test_a_loss_that_no_event_follows_is_a_gap(flyrec, tmp_path, lossy_cpu):
    trace = Kernel()
    trace.add({10: trace.switch(0, 1), 20: trace.wake(1, 2), 140: trace.switch(1, 2)})
    trace.add({15: trace.other()}, cpu=1)
    trace.top.cpu(lossy_cpu).new_page(100, lost=7)
    path = trace.write(tmp_path / "a.dat")
    summary = summarize(flyrec, path)
    assert [summary[key] for key in ("whole", "gaps", "lost", "left_out")] == [False, 1, 7, 1]
    assert "NOT WHOLE. 7 events were lost" in flyrec("summary", path).stdout


@pytest.mark.parametrize("unit, clocks", [
    ("ns", "local global perf mono mono_raw boot tai"), ("ticks", "counter uptime x86-tsc ppc-tb")])
def test_the_unit_is_the_clocks_own(flyrec, tmp_path, unit, clocks):
    for clock in clocks.split():
        trace = Kernel(clock=clock)
        trace.add({10: trace.other()})
        assert summarize(flyrec, trace.write(tmp_path / "a.dat"))["time_unit"] == unit, clock


def test_losses_are_those_of_the_report(flyrec, stock, shared):
    path = shared / "traces/kinds/lost.dat"
    marks = re.findall(r"\[(\d*) ?EVENTS DROPPED", stock("report", "-i", path).stdout)
    summary = summarize(flyrec, path)
    assert (summary["gaps"], summary["lost"]) == (len(marks), sum(int(n or 0) for n in marks))
    assert marks and not summary["whole"]


@pytest.mark.parametrize("layout", [{}, {"version": 6, "big_endian": True, "long_size": 4}],
                         ids=["native", "big-endian-32"])
def test_calls_requests_and_counters(flyrec, tmp_path, layout):
    trace = Kernel(**layout)
    trace.add_option(Id.UNAME, "Linux board 6.1.0 another")
    sda = {"dev": 8 << 20, "nr_sector": 8}
    trace.add({
        10: trace.call(1, name=1), 20: trace.call(1, name=1), 30: trace.call(1, name=2),
        35: trace.back(1, name=2), 40: trace.back(1, name=1), 110: trace.back(1, name=1),
        200: trace.issue(sector=0, rwbs="WS", **sda), 210: trace.issue(sector=8, rwbs="W", **sda),
        220: trace.complete(sector=8, rwbs="W", error=-5, **sda),
        290: trace.complete(sector=0, rwbs="WS", **sda),
        300: trace.enter(1, id=3), 310: trace.leave(1, id=3, ret=-2),
        400: trace.real(name=1, value="1.5"), 410: trace.real(name=1, value="-0.5")})
    summary = summarize(flyrec, trace.write(tmp_path / "a.dat"))
    assert columns(summary["python"], "name", "count", "own", "total") == [
        ("a", 2, 95, 100), ("b", 1, 5, 5)]
    assert columns(summary["block_io"], "name", "count", "errors", "bytes", "median", "max") == [
        ("8,0 write", 2, 1, 8192, 10, 90)]
    assert columns(summary["syscalls"], "name", "errors", "max") == [("syscall 3", 1, 10)]
    assert columns(summary["counters"], "lowest", "mean", "highest", "change") == [
        (-0.5, 0.5, 1.5, -2)]
    assert not {"wakeups", "interrupts", "functions", "spans"} & set(summary)


def test_block_devices_have_the_names_that_the_file_gives(flyrec, tmp_path):
    trace = Kernel()
    trace.add_option(0xF109,
                     "block-devices 259:1048575=nvme0n1 8:16= 8:1048592=wraps 4104:16=too x\n")
    trace.add_option(0xF109, "block-devices 8:0=sda 7:0=\x1b[2J\n")
    for at, dev in enumerate((8 << 20, 8 << 20 | 16, 259 << 20 | 1048575, 7 << 20), 1):
        request = {"dev": dev, "nr_sector": 8, "sector": 0, "rwbs": "W"}
        trace.add({100 * at: trace.issue(**request), 100 * at + 10: trace.complete(**request)})
    path = trace.write(tmp_path / "a.dat")
    flyrec("split", "-i", path, "-o", tmp_path / "piece.dat")
    for file in path, next(tmp_path.glob("piece.dat*")):
        assert {row["name"] for row in summarize(flyrec, file)["block_io"]} == {
            "sda write", "8,16 write", "nvme0n1 write", "\x1b[2J write"}
    assert "\x1b" not in flyrec("summary", path).stdout


def test_raw_and_named_system_calls_count_once_under_one_name(flyrec, shared, tmp_path):
    path = shared / "traces/kinds/all-events.dat"
    both = summarize(flyrec, path)["syscalls"]
    for chosen in ("sys_enter", "sys_exit"):
        assert summarize(flyrec, path, "-F", f"raw_syscalls/{chosen}")["syscalls"] == both
    for chosen in ("sys_enter_openat", "sys_exit_openat"):
        assert columns(summarize(flyrec, path, "-F", chosen)["syscalls"], "name", "count") == [
            ("openat", 28)]
    trace = Kernel()
    trace.add_option(Id.UNAME, f"Linux here 6.1.0 {os.uname().machine}")
    number = int(subprocess.check_output(
        ["cc", "-E", "-P", "-include", "sys/syscall.h", "-"], input=b"SYS_openat").split()[-1])
    trace.add({10: trace.enter(1, id=number), 20: trace.leave(1, id=number)})
    assert summarize(flyrec, trace.write(tmp_path / "a.dat"))["syscalls"][0]["name"] == "openat"


def test_csv_has_what_json_has(flyrec, shared):
    path = shared / "traces/kinds/all-events.dat"
    rows, summary = defaultdict(list), summarize(flyrec, path)
    for row in csv.DictReader(flyrec("summary", "--csv", path).stdout.splitlines(),
                              quoting=csv.QUOTE_NONNUMERIC):
        rows[row.pop("part")].append(row)
    assert rows.pop("trace")[0]["count"] == summary["events"]
    assert [row["name"] for row in rows.pop("notes")] == summary["notes"]
    assert len(rows) > 6
    for part, table in rows.items():
        assert table == [{key: row.get(key, "") for key in table[0]} for row in summary[part]]


def test_hostile_names_stay_text(flyrec, tmp_path):
    path = with_hostile_names().write(tmp_path / "a.dat")
    _, screen = on_terminal(flyrec, "summary", "--rows", "all", path)
    assert b"\x1b" not in screen
    for shown in HOSTILE_NAMES.values():
        assert f"\n  irq 1 {shown} " in screen.decode() and f"  {shown} (pid" in screen.decode()
    assert {row["name"] for row in summarize(flyrec, path)["spans"]} == {
        re.sub("[\udc80-\udcff]", "\ufffd", name) for name in HOSTILE_NAMES}
    table = csv.DictReader(flyrec("summary", "--csv", path).stdout.splitlines())
    assert {row["name"] for row in table if row["part"] == "wakeups"} == {
        re.sub("^=", "'=", shown) for shown in HOSTILE_NAMES.values()}


def test_any_events_in_any_order_give_sound_figures(flyrec, tmp_path):
    path = in_disorder().write(tmp_path / "a.dat")
    summary = summarize(flyrec, path, path, "--html", tmp_path / "a.html")
    assert summary["events"] == 12000 and summary["left_out"]
    for part in ("interrupts", "syscalls", "block_io", "spans", "python"):
        assert all(row["median"] <= row["p99"] <= row["max"] <= 3000 for row in summary[part])
    assert not re.search(r'="[^"]*(nan|inf)', (tmp_path / "a.html").read_text())
    assert "NOT WHOLE" in flyrec("summary", path).stdout


def test_ended_tasks_are_grouped_and_none_is_lost(flyrec, tmp_path):
    trace, count = Kernel(), 9000
    for n in range(count + 1):
        trace.add({10 * n + 10: trace.sched_switch(10 + n, prev_pid=10 + n, next_pid=11 + n,
                                                   prev_comm="cc", next_comm="cc", prev_state=16)})
    rows = summarize(flyrec, trace.write(tmp_path / "a.dat"))["cpu_time"]
    assert len(rows) < 1000 and re.fullmatch(r"cc \([\d,]+ ended\)", rows[0]["name"])
    assert sum(row["total"] for row in rows) == 10 * count


def taking_turns():
    """Two CPUs, whose last switches give CPU 0 to task 1 at 1000, and CPU 1 to nobody at 9000."""
    trace = Kernel()
    trace.add({10 * n: trace.switch(1 + n % 2, 2 - n % 2) for n in range(100)})
    trace.add({1000: trace.switch(1, 1)})
    trace.add({9000: trace.switch(0, 0)}, cpu=1)
    return trace


@pytest.mark.parametrize("dropped", [0, 5])
def test_a_task_that_starves_until_the_end_is_found(flyrec, tmp_path, dropped):
    trace = taking_turns()
    trace.add({2000: trace.wake(1, 3, prio=9), 2100: trace.wake(1, 1)})
    trace.add_option(Id.CPUSTAT, f"CPU: 0\ndropped events: {dropped}\n")
    path = trace.write(tmp_path / "a.dat")
    summary = summarize(flyrec, path)
    assert summary["cpu_time"][0]["total"] == 500 + (1100 if dropped else 8000)
    assert columns(summary.get("worst_waits", []), "name", "max", "behind", "unfinished") == (
        [] if dropped else [("three", 7000, "one", 1)])
    assert ("still waiting at the end" in flyrec("summary", path).stdout) != bool(dropped)
    assert ("dropped events (5)" in flyrec("export", "--format", "jsonl", path).stderr) == (
        bool(dropped))


def test_a_recorder_that_hides_its_threads_still_records_every_task(flyrec, tmp_path):
    trace = Kernel()
    trace.tasks.update({7: "flyrec-reader", 8: "flyrec-sys", 9: "flyrec-apps"})
    trace.add({10: trace.switch(0, 1), 15: trace.wake(1, 8), 16: trace.wake(1, 9),
               20: trace.switch(1, 7), 70: trace.wake(7, 2), 80: trace.switch(8, 2),
               90: trace.switch(2, 9), 100: trace.switch(9, 0)})
    summary = summarize(flyrec, trace.write(tmp_path / "a.dat"))
    assert columns(summary["cpus"], "total", "percent") == [(90, 100)]
    assert columns(summary["wakeups"], "name", "max") == [("two", 10)]


def test_timerlat_agrees_with_trace_cmd(flyrec, stock, shared):
    path, late = shared / "traces/kinds/timerlat.dat", defaultdict(list)
    for _, cpu, _, _, _, text in LINE.findall(stock("report", "-t", "-R", "-i", path).stdout):
        fields = {key: int(value, 0) for key, value in re.findall(r"(\w+)=(\w+)", text)}
        late[f"CPU {int(cpu)} {['interrupt', 'thread'][fields['context']]}"].append(
            fields["timer_latency"])
    rows = summarize(flyrec, path)["timers"]
    assert len(rows) == len(late) == 4
    for row in rows:
        check_spread(row, late[row["name"]])


def test_a_call_under_way_outlasts_a_crowd_of_tasks_with_no_switches(flyrec, tmp_path):
    trace = Kernel()
    trace.add({1: trace.enter(1, id=1), 2: trace.begin(2, name=1), 3: trace.call(3, name=1)})
    for pid in range(10, 9000):
        trace.add({2 * pid: trace.enter(pid, id=2), 2 * pid + 1: trace.leave(pid, id=2)})
    trace.add({20001: trace.leave(1, id=1), 20002: trace.end(2, name=1)})
    summary = summarize(flyrec, trace.write(tmp_path / "a.dat"))
    assert columns(summary["syscalls"] + summary["spans"], "count", "max") == [
        (1, 20000), (1, 20000), (8990, 1)]
    assert "1 span or Python call that had not ended is marked as open, with the time so far." \
        in summary["notes"]
    assert columns(summary["python"], "count", "max", "unfinished") == [(1, 19999, 1)]


@pytest.mark.parametrize("command", [["summary", "--html"], ["export", "--format", "jsonl", "-o"]])
def test_no_trace_is_overwritten_and_no_latency_text_passes_for_nothing(flyrec, tmp_path, command):
    trace = Kernel(version=6)
    first, second = (trace.write(tmp_path / name) for name in ("a.dat", "b.dat"))
    assert "a.dat is a trace" in flyrec(*command, first, second, status=2).stderr
    assert first.read_bytes() == second.read_bytes()
    trace.top.text = "# tracer: wakeup\n"
    refusal = flyrec(*command, tmp_path / "out", trace.write(first), status=1)
    assert "'flyrec report' prints it" in refusal.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("layout", ["live", "rewritten"])
def test_a_killed_recording_is_not_whole(flyrec, tmp_path, layout):
    path = tmp_path / "b.dat"
    helper("copy-trace")(taking_turns().write(tmp_path / "a.dat"), path, 7, "zstd", layout)
    assert summarize(flyrec, path)["whole"] == (layout != "live")
    assert ("was killed" in flyrec("export", "--format", "jsonl", path).stderr) == (
        layout == "live")


def test_an_empty_or_cut_trace_says_so(flyrec, tmp_path):
    path = Kernel().write(tmp_path / "a.dat")
    assert "no event to summarize" in flyrec("summary", path, "--html", tmp_path / "a").stdout
    trace = Kernel(version=6)
    trace.add({n: trace.other() for n in range(1000)})
    assert "between those times" in flyrec("summary", "--from", "9", trace.write(path)).stdout
    path.write_bytes(trace.write(path).read_bytes()[:-5000])
    assert "NOT WHOLE" in flyrec("summary", path, status=1).stdout
    assert "is the input" in flyrec("summary", path, "--html", path, status=None).stderr


ALONE = {900: "issue", 907: "complete"}


@pytest.mark.parametrize("story, durations, left_out", [
    ({0: "issue", 90: "issue", 100: "complete", 190: "complete", **ALONE}, [7], 2),
    ({0: "issue", 9: "issue", 10: "complete", 18: "issue", 19: "complete", 28: "complete", **ALONE},
     [7], 3),
    ({0: "issue", 1: "requeue", 50: "issue", 60: "complete"}, [10], 0),
    ({0: "issue", 5: "complete", 50: "issue", **ALONE}, [5], 1),
    ({0: "issue", 800: "loss", **ALONE}, [7], 0),
], ids=["together", "in-a-chain", "requeued", "end-not-recorded", "end-lost"])
def test_requests_for_one_sector(flyrec, tmp_path, story, durations, left_out):
    trace = Kernel()
    trace.requeue = trace.add_format("block", "block_rq_requeue", [
        "u32 dev", "u64 sector", "u32 nr_sector", "char rwbs[8]"], '""')
    for ts, what in story.items():
        if what == "loss":
            trace.top.cpu(0).new_page(1 + ts, lost=1).event(1 + ts, trace.other())
        else:
            trace.add({1 + ts: getattr(trace, what)(sector=64, nr_sector=8, rwbs="R")})
    summary = summarize(flyrec, trace.write(tmp_path / "a.dat"))
    check_spread(*summary["block_io"], durations)
    assert int(re.search(r"(\d+) block completion|$", str(summary["notes"]))[1] or 0) == left_out


def test_a_functions_file_counts_towards_the_limit_on_names(flyrec, tmp_path):
    trace = Trace()
    trace.strings.update({1: "f", 2: "x" * (2 ** 15 - 1)})
    call, back = (trace.add_format("flyrec", name, [
        "const char * name", "const char * file", "u32 line"], '""')
        for name in ("py_call", "py_return"))
    for n in range(2 * 1030):
        trace.top.cpu(0).event(1 + n, (back if n % 2 else call)(1, name=1, file=2, line=n // 2))
    result = flyrec("summary", "--json", "--rows", "1", trace.write(tmp_path / "a.dat"))
    assert columns(json.loads(result.stdout)["python"], "name", "count") == [("(other)", 6)]


def test_a_page_is_not_suggested_to_one_who_asked_for_it(flyrec, tmp_path):
    path = with_hostile_names().write(tmp_path / "a.dat")
    assert flyrec("summary", "--rows", "1", path).stdout.endswith("or --html FILE.\n")
    assert flyrec("summary", "--rows", "1", "--html", tmp_path / "a.html", path).stdout.endswith(
        "see --rows all.\n")
