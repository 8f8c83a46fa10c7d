# SPDX-License-Identifier: MIT
"""Spans with values, and asynchronous spans, from the program to each reader."""
import html
import json
import os
import re

import pytest

from harness.applications import added_ends, verdict
from harness.kernel import Kernel
from harness.perfetto import export
from harness.programs import BUILD, ROOT

SPANS = BUILD / "helpers/spans"
URL = "/<b>\"\\\x1b[2J\n\ufffd\xe9"
VISIBLE_URL = URL.replace("\x1b", r"\x1b").replace("\n", r"\x0a")
INNER = {"url": "/inner", "n": -2**63, "load": 0.1, "cached": False}
ARGS = """select slice.name, ts, flat_key, value_type, display_value from slice join args
    using (arg_set_id) where flat_key like 'debug.%' order by ts, flat_key"""


@pytest.fixture
def trace(record):
    def run(part):
        assert verdict(record("--preset", "spans", SPANS, part))[1] == 0
        return record.folder / "trace.dat"
    return run


def exported(flyrec, path):
    lines = flyrec("export", "--format", "jsonl", "-o", "-", path).stdout.splitlines()
    return [json.loads(line) for line in lines]


def values_in(flyrec, path):
    texts = [row["fields"]["args"] for row in exported(flyrec, path) if row["fields"].get("args")]
    assert all(text.startswith("{") for text in texts)
    return [json.loads(text) for text in texts]


def subject(flyrec, path, name, *flags):
    return json.loads(flyrec("explain", "--json", "--span", name, *flags, path).stdout)["subject"]


def test_values_reach_every_reader_as_text(trace, record, flyrec, tmp_path):
    path = trace("values")
    assert record.texts("span_begin")[1:] == [
        "request " + json.dumps(INNER, separators=(",", ":")), "plain"]
    ours = re.sub(r"\] \.{5} ", "] ", flyrec("report", "-t", path).stdout)
    assert ours.split() == record.report().split() and "\x1b" not in ours
    assert values_in(flyrec, path) == [{"url": URL}, INNER]
    assert "/inner" not in flyrec("dump", "--printk", path).stdout
    assert subject(flyrec, path, "request")["values"] == {"url": URL}
    assert "values" not in subject(flyrec, path, "plain")
    text = flyrec("explain", "--span", "request", path).stdout
    assert f"\nValues\n  url = {VISIBLE_URL}\n" in text
    flyrec("explain", "--span", "request", "--html", tmp_path / "page.html", path)
    page = (tmp_path / "page.html").read_text()
    assert "url = /<b>" in html.unescape(page) and "/<b>" not in page
    assert [row[2:] for row in export(flyrec, tmp_path, path, args=ARGS)["args"]] == [
        ["debug.url", "string", VISIBLE_URL], ["debug.cached", "bool", "false"],
        ["debug.load", "real", "0.1"], ["debug.n", "int", str(-2**63)],
        ["debug.url", "string", "/inner"]]


def test_values_past_the_limits_are_cut_visibly(trace, flyrec):
    path = trace("limits")
    largest, odd = values_in(flyrec, path)
    assert subject(flyrec, path, "largest")["values"] == largest
    assert largest.pop("...") == 3 and len(largest) == 8
    assert all(re.fullmatch(r"\d\x01+\.\.\.\x01+\.\.\.", k + v) for k, v in largest.items())
    assert odd == {"x" * 32 + "...": "x" * 256 + "...", "(null)": "(null)", "inf": "inf",
                   "whole": 2} and isinstance(odd["whole"], float)


def test_values_stay_with_their_spans_as_the_ring_wraps(record, fast_flyrec):
    stored, lost = verdict(record("--preset", "spans", SPANS, "many"))
    path = record.folder / "trace.dat"
    numbers = [int(values["url"][1:]) for values in values_in(fast_flyrec, path)]
    stored -= added_ends(fast_flyrec, path)
    assert stored + lost == 60000 and numbers == sorted(set(numbers))
    assert len(numbers) >= max(30000 - lost, 15000)
    assert len(fast_flyrec("dump", "--printk", path).stdout) < 1000


def test_async_spans_pair_by_process_name_and_id(trace, record, flyrec, tmp_path):
    path = trace("async")
    events = [event for event in record.events() if event.name.startswith("async")]
    times = [int(event.ts.replace(".", "")) for event in events]
    assert [event.text.split()[1] for event in events] == [
        f"id={id}" for id in (1, 2, 3, 4, 1, 1, 2, 3, 99, 1)]
    jobs = [[times[b], times[e] - times[b]] for b, e in [(0, 9), (1, 6), (2, 7), (4, 5)]]

    summary = json.loads(flyrec("summary", "--json", path).stdout)
    row, = (row for row in summary["spans"] if row["name"] == "job")
    assert (row["count"], row["total"]) == (4, sum(length for _, length in jobs))

    slowest = subject(flyrec, path, "job")
    assert [slowest["from"], slowest["total"]] == jobs[0] and slowest["values"] == {"job": 1}
    assert (slowest["begin_pid"], slowest["pid"]) == (int(events[0].pid), int(events[9].pid))
    hung = subject(flyrec, path, "hung")
    assert hung["unfinished"] and hung["values"] == {"job": 4}

    found = export(flyrec, tmp_path, path, args=ARGS,
                   slices="select ts, dur from slice where name in ('job', 'hung') order by ts")
    assert found["slices"] == sorted([*jobs, [times[3], -1]])
    assert [(row[1], row[4]) for row in found["args"]] == list(zip(times, "1234"))


def test_python_values(record, flyrec):
    program = """if True:
        import asyncio, flyrec
        class Unprintable:
            def __str__(self): raise ValueError
        @flyrec.span("task", kind="async")
        async def task(): pass
        @flyrec.span(kind="plain")
        def plain(): pass
        with flyrec.span("request", name="n", big=2**70, none=None, yes=True, real=1.5,
                         bad=Unprintable(), odd="a\\0b\\udc80", long="\xe9" * 999):
            asyncio.run(task())
            plain()
        with flyrec.span(name="by keyword"): pass"""
    record("--python", "--python-include", "nothing", "/usr/bin/python3", "-Bc", program,
           env={**os.environ, "PYTHONPATH": str(ROOT / "lib/python")})
    path = record.folder / "trace.dat"
    request = {"name": "n", "big": str(2**70), "none": "None", "yes": True, "real": 1.5,
               "bad": "<Unprintable>", "odd": "a?b?", "long": "\xe9" * 128 + "..."}
    assert values_in(flyrec, path) == [request, {"kind": "async"}, {"kind": "plain"}]
    assert record.texts("span_end") == ["task", "plain", "request", "by keyword"]
    assert subject(flyrec, path, "request")["values"] == request


class AsyncKernel(Kernel):
    def __init__(self):
        super().__init__()
        fields = ["const char * name", "u64 id", "int tgid"]
        self.async_begin = self.add_format("flyrec", "async_begin", [*fields, "char args[]"],
                                           '""')
        self.async_end = self.add_format("flyrec", "async_end", fields, '""')


def test_an_async_span_outlives_its_task_and_an_id_may_come_again(flyrec, tmp_path):
    """So many other tasks come and go that the analysis forgets those with nothing under way."""
    trace = AsyncKernel()
    trace.add({10: trace.async_begin(1, name=1, id=7, tgid=1),
               20: trace.async_begin(2, name=1, id=7, tgid=1, args=' {"a":1,"b":nonsense}')})
    trace.add({100 + n: trace.end(10 + n, name=2) for n in range(9000)})
    trace.add({10020: trace.async_end(3, name=1, id=7, tgid=1)})
    path = trace.write(tmp_path / "a.dat")
    summary = json.loads(flyrec("summary", "--json", path).stdout)
    assert [(row["name"], row["count"], row["total"]) for row in summary["spans"]] == [
        ("a", 1, 10000)]
    assert flyrec("export", "--format", "folded", "-o", "-", path).stdout == "two;a 10000\n"
    assert subject(flyrec, path, "a")["values"] == {"a": 1, "args": '"b":nonsense}'}


def test_spans_that_begin_in_one_tick_keep_their_own_values(flyrec, tmp_path):
    trace = AsyncKernel()
    for id in 1, 2, 3:
        trace.top.cpu(0).event(10, trace.async_begin(1, name=1, id=id, tgid=1,
                                                     args=f' {{"id":{id}}}'))
    trace.add({ts: trace.async_end(1, name=1, id=id, tgid=1)
               for ts, id in [(20, 3), (30, 1), (40, 2)]})
    assert subject(flyrec, trace.write(tmp_path / "a.dat"), "a")["values"] == {"id": 2}
