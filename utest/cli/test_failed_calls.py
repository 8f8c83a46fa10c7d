# SPDX-License-Identifier: MIT
"""Each allocation and each write fails in turn. The result is right, or the error is clear."""
import os
import re
import shutil
import subprocess

import pytest

from harness import faults
from harness.applications import ANNOTATED
from harness.programs import ROOT, SANITIZER_SETTINGS, decode
from harness.samples import MIXED, rich

TRIALS = {"released": 6, "sanitized": 2}
OLDER = b"an older file"
SCHED = ROOT / "Documentation/sample.dat"
# In these, RICH is a generated trace. Each finds a file named `out` in its folder.
READERS = {
    "report": f"report {MIXED}",
    "report-merged": "report -N -t -r ^tick -F sched_switch:next_comm=~'s.*' "
                     f"-F tick:n>5 -i RICH -i {SCHED}",
    "convert": "convert -i RICH -o out",
    "convert-v6": f"convert --file-version 6 -i {SCHED} -o out",
    "split": "split -i RICH -o out -r -e 150",
    "explain": f"explain --html out {SCHED}",
    "summary": f"summary {SCHED}",
    "summary-json": f"summary --json {MIXED}",
    "summary-html": f"summary --html out {MIXED}",
    "diff": f"diff --html out {SCHED} {MIXED}",
    "query": f"query --json -f {ROOT}/utest/cli/join.sql {SCHED}",
    "query-tables": f"query --tables {MIXED}",
    "export-perfetto": f"export --format perfetto -o out {MIXED}",
    "export-jsonl": f"export --format jsonl {MIXED}",
    "export-csv": f"export --format csv -o tables {SCHED}",
    "export-parquet": f"export --format parquet -o tables {MIXED}",
    "export-folded": f"export --format folded {MIXED}",
    "export-partition": f"export --partition fleet --host h {SCHED}",
}
RECORDERS = {"live": "", "spooled": "--compression none"}
STEPS = ["each=x", "count=300"]


class Run:
    """One run, in an emptied folder, with `fault` or with a log of all its calls."""

    def __init__(self, program, args, folder, fault=None):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "out").write_bytes(OLDER)
        log = folder.with_suffix(".log")
        log.write_text("")
        settings = {
            **SANITIZER_SETTINGS, "LD_PRELOAD": str(faults.PRELOAD), "FAIL_CALL_LOG": str(log),
            "GLIBC_TUNABLES": faults.HEAP_SETTINGS, "FAIL_CALL": fault.choice if fault else ""}
        settings["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        result = subprocess.run([program.path, *args], cwd=folder, env={**os.environ, **settings},
                                stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        self.status, self.log = result.returncode, log.read_text()
        self.stdout, self.stderr = decode(result.stdout), decode(result.stderr)
        self.files = {str(path.relative_to(folder)): path.read_bytes()
                      for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=TRIALS)
def fail_each_call(request, flyrec, fast_flyrec, tmp_path):
    """The released program is quick enough for every call; the other takes each site's first."""
    program = fast_flyrec if request.param == "released" else flyrec

    def fail_each_call(args, check):
        healthy = Run(program, args, tmp_path / "run")
        assert healthy.status == 0, healthy.stderr
        calls = faults.calls_logged(healthy.log)
        plan = faults.firsts(calls)
        if program is fast_flyrec:
            plan = calls + faults.onwards(plan)
        findings = faults.Findings()
        for fault in faults.sample(request.node.name, plan, TRIALS[request.param]):
            run = Run(program, args, tmp_path / "run", fault)

            def check_all():
                faults.check_ending(fault, run.status, run.stderr)
                if program is fast_flyrec:
                    faults.check_heap(run.log, healthy.log)
                check(run, healthy)
            findings.judge(fault, run.stderr, run.log, check_all)
        findings.conclude_calls(request.node.name)
    return fail_each_call


@pytest.fixture(scope="module")
def rich_trace(tmp_path_factory):
    return rich(count=250).write(tmp_path_factory.mktemp("rich") / "rich.dat")


def check_reader(run, healthy):
    if not run.status:
        assert run.stdout == healthy.stdout, "other text"
        assert run.files == healthy.files, "other files"
    assert healthy.stdout.startswith(run.stdout), "wrong text before the error"
    assert "out" in run.files
    for name, content in run.files.items():
        assert content in (healthy.files.get(name), OLDER), f"{name} is wrong"


@pytest.mark.parametrize("name", READERS)
def test_reading(name, fail_each_call, rich_trace):
    fail_each_call(READERS[name].replace("RICH", str(rich_trace)).split(), check_reader)


@pytest.mark.parametrize("name", RECORDERS)
def test_recording_annotations(name, fail_each_call, stock, tmp_path):
    def events(run):
        (tmp_path / "read.dat").write_bytes(run.files["out"])
        report = stock("report", tmp_path / "read.dat").stdout
        assert report.startswith("cpus=")
        return re.findall(r"(?m)^ *app: +(\S+)-\d+ .*?\d: (\w+): +(.*)$", report)

    expected = [("annotated", kind, text) for kind, text in [
        ("span_begin", "x"), ("mark", "x"), ("counter", "x=-5000000000"),
        ("counter_real", "x=0.25"), ("span_end", "x"),
        *(("counter", f"n={n}") for n in range(300))]]

    def check(run, healthy):
        assert OLDER in run.files.values(), "the older file is gone"
        for extra in run.files.keys() - {"out", "out.old"}:
            assert os.path.dirname(extra) in run.stderr and ".spool-" in extra, f"{extra} is left"
        if not run.status and not run.stderr:
            assert events(run) == expected, "other events"
        elif run.files.get("out", OLDER) != OLDER:
            events(run)

    fail_each_call(["record", "--annotations", "-F", *RECORDERS[name].split(), "-o", "out",
                    ANNOTATED, *STEPS], check)
