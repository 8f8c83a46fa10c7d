# SPDX-License-Identifier: MIT
"""A recording of flyrec's own sources, summarized, folded, and in Perfetto's importer."""
import json
from collections import Counter

import pytest

from harness.perfetto import COUNTERS, SLICES, export
from harness.programs import ROOT

APP = """import flyrec
def inner(): flyrec.counter("ratio", 0.25)
def outer():
    with flyrec.span("work"):
        inner()
        flyrec.mark("done")
outer()
"""


@pytest.mark.either_kernel
@pytest.mark.needs("host programs")
def test_own_sources_become_tracks(machine, flyrec, tmp_path):
    (machine.dir / "app.py").write_text(APP)
    machine.run("record -o asleep.dat -e sched_switch -R stacktrace -F sleep 1", symbols=True)
    machine.run(f"""
        export PYTHONPATH={ROOT}/lib/python
        record -o whole.dat --counter page-faults --sample 200 sleep 0.05
        record -e sched_switch --python --python-include __main__ --sys mem,proc \
            --counter page-faults --counter-on-switch -F /usr/bin/python3 app.py""")
    events = machine.events()
    pid = next(int(event.pid) for event in events if event.name == "py_call")
    summary = json.loads(flyrec("summary", "--json", machine.dir / "trace.dat").stdout)
    calls = {row["name"]: row for row in summary["python"]}
    assert calls["__main__.outer"]["place"].endswith("app.py:3")
    assert calls["__main__.outer"]["total"] > summary["spans"][0]["total"] > (
        calls["__main__.inner"]["total"])
    assert {"ratio", "page-faults", "mem.free"} <= {row["name"] for row in summary["counters"]}
    assert summary["cpu_time"][0]["pid"] == pid
    trees = json.loads(flyrec("summary", "--json", "--tree", machine.dir / "trace.dat").stdout)
    assert [(row["depth"], row["name"]) for row in trees["call_trees"]["python"][1:]] == [
        (1, "__main__.<module>"), (2, "__main__.outer"), (3, "__main__.inner")]
    asleep = json.loads(flyrec("summary", "--json", machine.dir / "asleep.dat").stdout)["off_cpu"]
    assert any(row["name"].startswith("sleep: do_nanosleep") and
               row["stack"].startswith("do_nanosleep < hrtimer_nanosleep") for row in asleep)
    folded = flyrec("export", "--format", "folded", machine.dir / "whole.dat").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == (
        flyrec("report", machine.dir / "whole.dat").stdout.count(" sample: "))
    found = export(flyrec, tmp_path, machine.dir / "trace.dat", machine.dir / "whole.dat",
                   slices=SLICES + " order by ts", counters=COUNTERS + " order by ts",
                   switches="select count(*) from sched",
                   lines="""select extract_arg(arg_set_id, 'source.line_number') from slice
                            where name = 'outer'""")
    counts = Counter(event.name for event in events)
    assert found["switches"] == [[counts["sched_switch"]]]
    assert [(*row[:3], row[5]) for row in found["slices"]] == [
        (pid, "Python", "<module>", 0), (pid, "Python", "outer", 1), (pid, "spans", "work", 0),
        (pid, "Python", "inner", 2), (pid, "spans", "done", 1)]
    assert found["lines"] == [[3]]
    last = {(name, owner): value for name, owner, value in found["counters"]}
    assert last["ratio", None] == 0.25
    assert last["page-faults", pid] == [int(event.text.split()[0].split("=")[1])
                                        for event in events if event.name == "perf_counter"][-1]
    assert 0 < last["page-faults (at switches)", pid] <= last["page-faults", pid]
    assert {("page-faults (CPU 0)", None), ("mem.free", None), ("proc.rss", pid),
            ("proc.user (ms)", pid)} <= set(last)
