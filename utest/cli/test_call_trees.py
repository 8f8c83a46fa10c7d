# SPDX-License-Identifier: MIT
"""Call trees: `summary --tree`, and calls in `export --format folded`."""
import json
import re
from collections import Counter

import pytest

from harness.kernel import HOSTILE_NAMES, Kernel, in_disorder, with_hostile_names


def tree(flyrec, path, *options, kind="spans"):
    rows = json.loads(flyrec("summary", "--json", "--tree", *options, path).stdout)["call_trees"]
    return [(row["depth"], row["name"], row["count"], row["total"], row["own"])
            for row in rows[kind]]


def folded(flyrec, path, *options):
    lines = flyrec("export", "--format", "folded", *options, path).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def add_spans(trace, marks, pid=1, cpu=0):
    """A name begins a span, and None ends the innermost."""
    trace.add({ts: trace.marker(pid, f"B|{pid}|{name}" if name else "E")
               for ts, name in marks.items()}, cpu)
    return trace


@pytest.fixture
def requests(tmp_path):
    trace = add_spans(Kernel(), {
        1000: "request", 2000: "parse", 3000: None, 4000: "query", 5000: "parse", 5500: None,
        9000: None, 10000: None, 11000: "request", 12000: "request", 14000: None, 15000: None})
    return add_spans(trace, {1000: "tick", 1200: None}, pid=2, cpu=1).write(tmp_path / "a.dat")


def test_a_tree_has_own_and_total_times_with_the_longest_first(flyrec, requests):
    assert tree(flyrec, requests) == [
        (0, "one", 0, 13000, 0), (1, "request", 2, 13000, 5000), (2, "query", 1, 5000, 4500),
        (3, "parse", 1, 500, 500), (2, "request", 1, 2000, 2000), (2, "parse", 1, 1000, 1000),
        (0, "two", 0, 200, 0), (1, "tick", 1, 200, 200)]
    assert folded(flyrec, requests) == {
        "one;request": 5000, "one;request;query": 4500, "one;request;query;parse": 500,
        "one;request;request": 2000, "one;request;parse": 1000, "two;tick": 200}
    assert flyrec("summary", "--depth", "2", "--min-time", "2us", requests).stdout.endswith("""
    total        own        calls  Spans
  13.0 us                          one
  13.0 us    5.00 us            2    request
  5.00 us    4.50 us            1      query
  2.00 us    2.00 us            1      request
""")


@pytest.mark.parametrize("options, names", [
    ("--depth 1", "one request two tick"), ("--min-time 5us", "one request query"),
    ("--min-time 5001ns", "one request"), ("--rows 4", "one request query request"),
    ("--rows 1", "one"), ("--task two", "two tick"), ("--task 2", "two tick"),
    ("--cpu 1", "two tick"), ("--from 0.0000035 --to 0.0000105", "one query parse")])
def test_a_tree_is_cut(flyrec, requests, options, names):
    assert [row[1] for row in tree(flyrec, requests, *options.split())] == names.split()


def test_what_cannot_be_done_is_refused(flyrec, requests, tmp_path):
    trace = Kernel()
    trace.add({1: trace.switch(1, 2)})
    path = trace.write(tmp_path / "none.dat")
    assert "--python" in flyrec("summary", "--tree", path, status=2).stderr
    assert "use --json" in flyrec("summary", "--tree", "--csv", requests, status=2).stderr
    for options, advice in [("folded --stacks python", "record some with --python"),
                            ("folded --stacks x", "functions, spans, off-cpu"),
                            ("csv --stacks spans", "only for --format folded")]:
        assert advice in flyrec("export", "--format", *options.split(), requests, status=2).stderr


def test_an_open_call_counts_with_its_time_so_far(flyrec, tmp_path):
    path = add_spans(Kernel(), {10: "main", 20: "a", 30: None, 40: "open", 50: "a", 55: None,
                                60: "empty"}).write(tmp_path / "a.dat")
    assert tree(flyrec, path) == [
        (0, "one", 0, 50, 0), (1, "main", 1, 50, 20), (2, "open", 1, 20, 15), (3, "a", 1, 5, 5),
        (3, "empty", 1, 0, 0), (2, "a", 1, 10, 10)]


def test_a_caller_is_not_guessed_across_a_loss(flyrec, tmp_path):
    trace = add_spans(Kernel(), {10: "maybe ended"})
    trace.top.cpu(0).new_page(100, lost=5)
    add_spans(trace, {100: "a", 110: "b", 120: None, 130: None})
    assert folded(flyrec, trace.write(tmp_path / "a.dat")) == {
        "one;(unknown caller);a": 20, "one;(unknown caller);a;b": 10}


def test_coroutines_are_not_each_others_callers(flyrec, tmp_path):
    trace = Kernel()
    trace.formats.remove(trace.begin), trace.formats.remove(trace.end)
    begin, end = (trace.add_format("flyrec", name, ["const char * name", "u64 token"], '""', number)
                  for number, name in [(900, "span_begin"), (901, "span_end")])
    first, second = (dict(name=1, token=1 << 32 | context) for context in (1, 2))
    inner = dict(first, name=2)
    trace.add({10: begin(1, **first), 20: begin(1, **second), 30: begin(1, **inner),
               40: end(1, **inner), 50: end(1, **first), 90: end(1, **second)})
    assert folded(flyrec, trace.write(tmp_path / "a.dat")) == {"one;a": 100, "one;a;b": 10}


def test_the_kind_of_stacks_is_chosen(flyrec, tmp_path):
    trace = Kernel()
    trace.add({10: trace.call(1, name=1), 20: trace.begin(1, name=2), 25: trace.end(1, name=2),
               40: trace.back(1, name=1)})
    path = trace.write(tmp_path / "a.dat")
    assert folded(flyrec, path) == {"one;a": 30}
    assert folded(flyrec, path, "--stacks", "spans") == {"one;b": 5}
    assert "--stacks spans" in flyrec("export", "--format", "folded", path).stderr


def test_kernel_functions_agree_with_the_table_and_with_trace_cmd(flyrec, stock, shared):
    path = shared / "traces/kinds/function_graph.dat"
    summary = json.loads(flyrec("summary", "--json", "--tree", path).stdout)
    own, counts = Counter(), Counter()
    for row in summary["call_trees"]["functions"]:
        own[row["name"]] += row["own"]
        counts[row["name"]] += row["count"]
    assert {name: (count, own[name]) for name, count in counts.items() if count} == {
        row["name"]: (row["count"], row["own"]) for row in summary["functions"]}
    stacks = folded(flyrec, path)
    assert sum(stacks.values()) == sum(own.values())

    expected, paths = set(), {}
    for pid, cpu, edge, name in re.findall(r"-(\d+) +\[(\d+)\].* funcgraph_(\w+): +func=(\S+)",
                                           stock("report", "-R", "-i", path).stdout):
        frames = paths.setdefault(int(pid) or cpu, [])
        if edge == "entry":
            frames.append(name)
        elif frames:
            expected.add(";".join(frames))
            frames.pop()
    assert {stack.split(";", 1)[1] for stack in stacks} == expected


def test_deep_and_wide_trees_are_bounded(flyrec, tmp_path):
    trace = add_spans(Kernel(), {ts: "deep" if ts <= 2000 else None for ts in range(1, 4001)})
    marks, now = {}, 1
    for number in range(1, 15001):
        marks.update({now: f"wide{number}", now + number: None})
        now += number + 1
    path = add_spans(trace, marks, pid=2, cpu=1).write(tmp_path / "a.dat")
    deep = {stack: time for stack, time in folded(flyrec, path).items() if stack[0] == "o"}
    assert max(stack.count(";") for stack in deep) == 1023 and sum(deep.values()) == 3999
    text = flyrec("summary", "--tree", "--html", tmp_path / "a.html", path).stdout
    assert "some calls count as their callers" in " ".join(text.split())
    assert text.count(" wide") == 99 and "15,925 shorter rows are not shown" in text
    page = (tmp_path / "a.html").read_text()
    assert page.count("--x:") == 10000 and "6,026 frames are too narrow" in page
    assert len(page) < 2 << 20


def test_names_stay_text(flyrec, tmp_path):
    path = with_hostile_names().write(tmp_path / "a.dat")
    lines = flyrec("summary", "--tree", path).stdout.splitlines()
    assert sorted(line.split()[-1] for line in lines if re.search(" 1    ", line)) == sorted(
        HOSTILE_NAMES.values())


def test_events_in_any_order_give_a_tree(flyrec, tmp_path):
    path = in_disorder().write(tmp_path / "a.dat")
    for kind in "functions", "spans", "python":
        rows = tree(flyrec, path, "--html", tmp_path / "a.html", kind=kind)
        assert all(row[0] <= before[0] + 1 for before, row in zip([(-1,), *rows], rows))
        assert sum(row[4] for row in rows) == sum(folded(flyrec, path, "--stacks", kind).values())
