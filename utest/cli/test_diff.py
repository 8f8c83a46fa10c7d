# SPDX-License-Identifier: MIT
"""`diff`: how it matches rows, what it calls a regression, and when its gate refuses to judge."""
import html
import json
import random
import re

import pytest

from harness.kernel import HOSTILE_NAMES, Kernel, in_disorder, with_hostile_names
from harness.tracegen import Id

US, MS = 1000, 1_000_000
REGRESSION = 3
# Of x86-64.
READ, EPOLL_WAIT = 0, 232


class Run(Kernel):
    """Things that happen one after another on one CPU."""

    def __init__(self):
        super().__init__()
        self.add_option(Id.UNAME, "Linux a host 6.1.0 x86_64")
        self.now = MS

    def then(self, event, duration=US):
        self.top.cpu(0).event(self.now, event)
        self.now += round(duration)
        return self

    def spans(self, name, durations):
        for duration in durations:
            self.then(self.marker(1, f"B|1|{name}"), duration).then(self.marker(1, "E"))
        return self

    def calls(self, number, durations):
        for duration in durations:
            self.then(self.enter(1, id=number), duration).then(self.leave(1, id=number))
        return self

    def task(self, pid, name, duration, waits=(US,)):
        self.tasks[pid] = name
        for wait in waits:
            self.then(self.wakeup(0, pid=pid, comm=name, prio=120), wait)
            self.then(self.switch(0, pid), duration / len(waits)).then(self.switch(pid, 0))
        return self

    def until(self, end):
        self.now = end
        return self.then(self.other(1))


@pytest.fixture
def diff(flyrec, tmp_path):
    """Compares two Runs with a gate of 20%, and gives the JSON."""
    def diff(before, after, *args, status=0, gate=("--fail-above", "20%")):
        paths = before.write(tmp_path / "before.dat"), after.write(tmp_path / "after.dat")
        result = flyrec("diff", "--json", *paths, *gate, *args, status=status)
        return {**json.loads(result.stdout or "{}"), "stderr": result.stderr}
    return diff


def verdicts(rows):
    return [(row["name"], row["verdict"]) for row in rows]


def figures(row, key):
    return row["figures"][key]["before"], row["figures"][key]["after"]


def jittery(duration, count, seed):
    chance = random.Random(seed)
    return [duration * chance.lognormvariate(0, 0.3) for _ in range(count)]


def test_a_priority_inversion_leads_and_fails_in_one_direction(flyrec, shared):
    broken, fixed = (shared / f"traces/causes/inversion{end}.dat" for end in ("", "-fixed"))
    lines = flyrec("diff", broken, fixed, "--fail-above", "20%").stdout.splitlines()
    first = next(at for at, line in enumerate(lines) if line.startswith("Largest changes")) + 1
    assert lines[first].split() == "request spans max 151 ms 10.2 ms -93% 20 better".split()
    result = flyrec("diff", fixed, broken, "--fail-above", "20%", status=REGRESSION)
    assert "spans:request, whose max went from 10.2 ms to 151 ms" in result.stderr
    flyrec("diff", fixed, broken)
    flyrec("diff", fixed, broken, "--fail-above", "20%", "--only", "interrupts")


@pytest.mark.parametrize("name", ["kinds/all-events", "kinds/function_graph", "kinds/rt-hog",
                                  "causes/off-cpu-stacks"])
def test_every_table_takes_part_and_a_trace_equals_itself(flyrec, shared, name):
    path = shared / f"traces/{name}.dat"
    summary = json.loads(flyrec("summary", "--json", path).stdout)
    found = json.loads(flyrec("diff", "--json", "--fail-above", "0", path, path).stdout)
    tables = [key for key, rows in summary.items() if key != "notes" and isinstance(rows, list)]
    assert len(tables) > 2 and not found["changes"] and not found["doubts"]
    assert {row["verdict"] for key in tables for row in found[key]} == {"same"}
    for key in {"syscalls", "functions", "interrupts"} & set(tables):
        for figure in "count", "total", "median", "p99", "max":
            assert {row["name"]: figures(row, figure)[0] for row in found[key]} == {
                row["name"]: row[figure] for row in summary[key]}


def test_the_largest_change_comes_first_and_a_span_before_its_task(diff):
    def run(parse, render, idle):
        return (Run().task(7, "app", 400 * MS + 20 * (parse + render)).spans("parse", [parse] * 20)
                .spans("render", [render] * 20).spans("idle", [idle] * 20))
    found = diff(run(5 * MS, 2 * MS, MS), run(15 * MS, MS, MS), status=REGRESSION)
    assert verdicts(found["spans"]) == [
        ("parse", "regression"), ("render", "better"), ("idle", "same")]
    assert verdicts(found["changes"])[:2] == [("parse", "regression"), ("app", "regression")]
    assert [found["changes"][0][key] for key in ("figure", "before", "after", "percent")] == [
        "median", 5 * MS, 15 * MS, 200]


def test_tasks_of_one_name_add_up_and_their_waits_merge(diff):
    before = Run().task(10, "app", 30 * MS, [US] * 2).task(11, "app", 70 * MS, [9 * US] * 3)
    found = diff(before, Run().task(500, "app", 100 * MS, [5 * US]))
    assert [(row["name"], figures(row, "total")) for row in found["cpu_time"]] == [
        ("app", pytest.approx((100 * MS, 100 * MS), abs=5))]
    assert figures(found["wakeups"][0], "median") == (9 * US, 5 * US)
    assert figures(found["wakeups"][0], "count") == (5, 1)


def test_tasks_that_have_ended_join_their_namesakes(diff, flyrec, tmp_path):
    def run(count):
        trace = Run()
        for pid in range(10, 10 + count):
            trace.tasks[pid] = "cc1"
            trace.then(trace.switch(0, pid), 10 * US).then(trace.switch(pid, 0, state=32))
        return trace
    found = diff(run(9000), run(9500))
    assert " ended)" in flyrec("summary", "--rows", "all", tmp_path / "after.dat").stdout
    assert [(row["name"], figures(row, "count")) for row in found["cpu_time"]] == [
        ("cc1", (9000, 9500))]


def test_numbers_in_names_kernel_threads_and_the_recorder(diff):
    def run(*tasks):
        trace = Run()
        for pid, (name, ms) in enumerate(tasks, 10):
            trace.task(pid, name, ms * MS)
        return trace
    runs = (run(("worker-12", 100), ("shard-1", 100), ("shard-2", 200), ("kworker/0:1", 10),
                ("ksoftirqd/0", 10), ("flyrec-reader", 10)),
            run(("worker-57", 100), ("shard-1", 100), ("shard-2", 200), ("kworker/u8:2", 300),
                ("ksoftirqd/1", 10), ("flyrec-reader", 300)))
    assert dict(verdicts(diff(*runs)["cpu_time"])) == {
        "worker-*": "same", "shard-1": "same", "shard-2": "same", "kworker/*": "changed",
        "ksoftirqd/*": "same"}
    for name in "kworker/*", "flyrec-reader":
        found = diff(*runs, "--only", f"cpu_time:{name}", status=REGRESSION)
        assert verdicts(found["changes"]) == [(name, "regression")]


@pytest.mark.parametrize("before, after, figure", [
    ([2 * US] * 100, [6 * US] * 100, None),
    ([2 * US] * 1000, [6 * US] * 1000, "median"),
    ([10 * MS] * 20, [12 * MS] * 20, None),
    ([10 * MS] * 20, [12.1 * MS] * 20, "median"),
    ([100 * MS], [130 * MS], "median"),
    ([MS] * 200, [MS] * 199 + [9 * MS], None),
    ([MS] * 200, [MS] * 199 + [90 * MS], "max"),
    ([MS] * 99 + [3 * MS], [MS] * 60 + [3 * MS] * 40, "mean"),
    ([MS] * 999 + [9 * MS], [MS] * 980 + [4 * MS] * 20, "p99"),
    ([10 * MS] * 20, [10 * MS] * 200, None),
    ([10 * MS] * 200, [15 * MS] * 20, "median"),
    (jittery(MS, 30, 1), jittery(MS, 30, 2), None),
    (jittery(MS, 300, 1), jittery(1.3 * MS, 300, 2), "median"),
], ids=["tiny", "tiny but many", "at the threshold", "above it", "one call", "a hiccup", "a stall",
        "some calls", "the tail", "more calls", "fewer but slower", "noise", "beyond noise"])
def test_what_is_a_regression_of_a_span(diff, before, after, figure):
    found = diff(Run().spans("a", before), Run().spans("a", after),
                 status=REGRESSION if figure else 0)
    assert found["gate"]["result"] == ("failed" if figure else "passed")
    assert figure in (None, found["spans"][0]["figure"])


@pytest.mark.parametrize("before, factor, status", [
    ([100 * MS], 1.3, REGRESSION), ([10 * MS], 2, REGRESSION), ([10 * MS] * 5, 1.3, REGRESSION),
    ([20 * US] * 1000, 1.3, REGRESSION), (jittery(MS, 1000, 1), 1.3, REGRESSION),
    (jittery(MS, 1000, 1), 1, 0), ([MS], 2, 0), ([2 * US] * 1000, 2, 0)])
def test_slower_work_fails_in_a_long_run_though_nobody_chose_its_row(diff, before, factor, status):
    for add in (lambda times: Run().calls(READ, times),
                lambda times: Run().task(7, "app", sum(times))):
        diff(add(before).until(2000 * MS), add([factor * t for t in before]).until(2000 * MS),
             status=status)


def test_a_run_that_only_waits_for_work_passes_against_itself(diff):
    run = Run().calls(EPOLL_WAIT, [MS] * 5)
    assert diff(run, run)["gate"]["result"] == "passed"


def test_by_and_min_change_replace_the_rules(diff):
    runs = Run().spans("a", [MS] * 100), Run().spans("a", [MS] * 199 + [1.5 * MS])
    diff(*runs)
    diff(*runs, "--by", "median,p99")
    for figure in "max", "count", "total":
        found = diff(*runs, "--by", f"median,{figure}", status=REGRESSION)
        assert found["changes"][0]["figure"] == figure
    diff(*runs, "--by", "max", "--min-change", "1ms")
    diff(Run().spans("a", [US] * 10), Run().spans("a", [2 * US] * 10), "--min-change", "0",
         status=REGRESSION)


def test_totals_may_grow_with_the_work(diff):
    def run(requests, ms_each):
        return Run().task(7, "app", requests * ms_each * MS).spans("request", [MS] * requests)
    assert "3 times as often" in diff(run(20, 10), run(60, 10))["notes"][0]
    assert verdicts(diff(run(20, 10), run(60, 15), status=REGRESSION)["changes"])[0] == (
        "app", "regression")


def test_time_spent_runnable_is_judged_and_sleep_is_not(diff):
    def run(wait, sleep):
        trace = Run().task(7, "app", 10 * MS, [wait * MS] * 2)
        return trace.until(trace.now + sleep * MS)
    diff(run(50, 100), run(50, 900))
    found = diff(run(50, 100), run(200, 100), status=REGRESSION)
    assert (found["thread_states"][0]["figure"], found["thread_states"][0]["verdict"]) == (
        "runnable", "regression")


def test_a_counter_is_judged_only_on_request(diff):
    def run(*levels):
        trace = Run().spans("a", [MS])
        for level in levels:
            trace.then(trace.marker(1, f"C|1|queue|{level}"))
        return trace
    runs = run(10, 10, 10), run(1, 50, 9)
    assert [diff(*runs)["counters"][0][key] for key in ("verdict", "figure", "after")] == [
        "changed", "mean", 20]
    assert diff(*runs, "--only", "queue", "--by", "highest", status=REGRESSION)["changes"][0][
        "after"] == 50


def test_a_faster_server_may_wait_longer_for_work(diff):
    def run(work, wait):
        return Run().calls(READ, [work * MS] * 50).calls(EPOLL_WAIT, [wait * MS] * 50)
    assert dict(verdicts(diff(run(6, 4), run(2, 8))["syscalls"])) == {
        "read": "better", "epoll_wait": "changed"}
    diff(run(6, 4), run(6, 8), status=REGRESSION)
    diff(run(100, 4), run(100, 8), status=REGRESSION)


def test_scatter_among_rows_is_noise_but_a_common_slowdown_is_not(diff):
    def run(factors):
        trace = Run()
        for number, factor in enumerate(factors, 100):
            trace.calls(number, [10 * MS * factor] * 20)
        return trace
    steady, scattered = [1] * 9, [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.4, 1.6]
    assert "noisy" in diff(run(steady), run(scattered))["notes"][0]
    assert diff(run(steady), run([*scattered[:8], 5]), status=REGRESSION)["gate"][
        "regressions"] == 1
    diff(run(steady), run([1, 1, 1, 2, 4, 8, 16, 32, 64]), status=REGRESSION)
    assert diff(run(steady), run([1.6] * 9), status=REGRESSION)["gate"]["regressions"] == 9


def test_a_stall_that_moves_to_another_row_is_noise(diff):
    def run(*stalls):
        trace = Run()
        for number, stall in enumerate(stalls, 100):
            trace.calls(number, [MS] * 20 + [stall * MS])
        return trace
    diff(run(60, 1), run(1, 80))
    diff(run(1, 1), run(1, 80), status=REGRESSION)
    diff(run(60, 1), run(1, 200), status=REGRESSION)


def test_rows_that_come_and_go(diff):
    def run(**more):
        trace = Run().spans("stays", [10 * MS] * 20)
        for name, duration in more.items():
            trace.spans(name, [duration])
        return trace
    found = diff(run(old=90 * MS), run(tiny=100 * US))
    assert {row["name"]: (row["in"], row["verdict"]) for row in found["spans"]} == {
        "old": ("before", "better"), "tiny": ("after", "same"), "stays": ("both", "same")}
    found = diff(run(), run(large=90 * MS), status=REGRESSION)
    assert "spans:large, which is new: its total is 90.0 ms" in found["stderr"]
    found = diff(run(old=MS), run(), "--only", "old", status=1)
    assert "matches no row of AFTER" in found["stderr"]


@pytest.mark.parametrize("args, status", [
    (["--only", "spans"], REGRESSION), (["--only", "db::query"], REGRESSION),
    (["--only", "spans:db*"], REGRESSION), (["--only", "a[0]"], 0),
    (["--only", "a[0]", "--only", "db::query"], REGRESSION), (["--ignore", "db::query"], 0),
    (["--only", "spans", "--ignore", "spans:db*"], 0), (["--ignore", "absent"], REGRESSION),
    (["--align-ts", "--to", "0.1"], 0)])
def test_the_gate_can_be_narrowed(diff, args, status):
    diff(*(Run().spans("a[0]", [10 * MS] * 20).spans("db::query", [ms * MS] * 20) for ms in (1, 2)),
         *args, status=status)


@pytest.mark.parametrize("words, percent", [
    (["20%"], 20), (["20"], 20), (["20 %"], 20), (["20", "%"], 20), (["0.2"], 20), (["+.2"], 20),
    (["0.2%"], 0.2), (["0.2", "%"], 0.2), (["1"], 1), (["150"], 150), (["0"], 0)])
def test_the_threshold_as_people_type_it(diff, words, percent):
    found = diff(Run().spans("a", [10 * MS] * 20), Run().spans("a", [10.5 * MS] * 20),
                 gate=["--fail-above", *words], status=REGRESSION if percent < 5 else 0)
    assert found["gate"]["percent"] == pytest.approx(percent)


@pytest.mark.parametrize("args, words", [
    *((["--fail-above", bad], "not a percentage") for bad in ("-5", "nan", "1e9", "20ms", "%", "")),
    (["--only", "reqeust"], "matches no row of either run; did you mean request"),
    (["--only", "block_io"], "matches no row"),
    (["--only", "event_counts"], "nothing to judge"),
    (["--ignore", "*", "--force"], "nothing to judge"),
    (["--by", "bytes"], "nothing to judge"),
    (["--by", "max,"], "'' is not a figure"),
    (["--by", "pid"], "'pid' is not a figure"),
    (["third.dat"], "two traces, not 3"),
    (["--html", "-"], "choose one")])
def test_mistakes_are_named(diff, args, words):
    run = Run().spans("request", [MS])
    assert words in diff(run, run, *args, status=2)["stderr"]


def test_runs_that_are_not_comparable_never_pass_silently(diff):
    def run():
        return Run().calls(READ, [MS] * 20).spans("a", [MS] * 20)
    lossy, other = run(), run()
    lossy.top.cpu(0).new_page(lossy.now, lost=7)
    lossy.spans("a", [MS])
    other.then(other.add_format("net", "extra", ["int n"], '""')(1))
    for odd, doubt in [(lossy, "NOT WHOLE. 7 events were lost"), (other, "recorded net:extra"),
                       (Run().calls(READ, [MS] * 20), "has the table 'spans'")]:
        for runs in (run(), odd), (odd, run()):
            found = diff(*runs, status=1)
            assert found["gate"]["result"] == "undecided" and doubt in found["stderr"]
        assert doubt in diff(run(), odd, "--force")["doubts"][0]
        assert doubt in diff(run(), odd, gate=())["doubts"][0]
    assert "AFTER has no event" in diff(run(), Run(), status=1)["stderr"]


def test_recordings_of_other_events_are_told_apart(flyrec, shared):
    result = flyrec("diff", "--fail-above", "20%", shared / "traces/causes/off-cpu.dat",
                    shared / "traces/causes/off-cpu-stacks.dat", status=1)
    assert "Only BEFORE recorded " in result.stderr


def test_a_file_that_cannot_be_read_is_no_regression(flyrec, tmp_path):
    whole = Run().spans("a", [MS] * 500).write(tmp_path / "whole.dat")
    old = Run()
    old.version = 6
    cut = old.spans("a", [9 * MS] * 500).write(tmp_path / "cut.dat")
    cut.write_bytes(cut.read_bytes()[:-5000])
    for path in cut, tmp_path / "absent.dat":
        assert path.name in flyrec("diff", whole, path, "--fail-above", "20", "--force",
                                   status=1).stderr


def test_names_stay_text_and_a_page_replaces_no_trace(flyrec, tmp_path):
    before = Run().spans("a", [MS]).write(tmp_path / "<img src=x>\x1b.dat")
    after = with_hostile_names().write(tmp_path / "after.dat")
    text = flyrec("diff", "--rows", "all", before, after).stdout
    page = flyrec("diff", "--html", "-", before, after).stdout
    labels = [html.unescape(label) for label in re.findall(r"<tr[^>]*><td[^>]*>(.*?)</td>", page)]
    assert "\x1b" not in text + page and "<script" not in page and "<img" not in page
    for shown in HOSTILE_NAMES.values():
        assert f"\n  {shown} " in text and shown in labels
    found = json.loads(flyrec("diff", "--json", before, after).stdout)
    assert {"<script>", "a\nb", "\x1b[2J"} <= {row["name"] for row in found["spans"]}
    for path in before, after:
        assert "is the input" in flyrec("diff", "--html", path, before, after, status=2).stderr


def test_events_in_any_order(flyrec, tmp_path):
    paths = [in_disorder().write(tmp_path / "a"), with_hostile_names().write(tmp_path / "b")]
    for pair in paths, paths[::-1], paths[:1] * 2:
        assert "NOT WHOLE" in flyrec("diff", "--rows", "all", "--html", tmp_path / "page",
                                     *pair).stdout
        json.loads(flyrec("diff", "--json", *pair).stdout, parse_constant=pytest.fail)
