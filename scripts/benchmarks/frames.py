# SPDX-License-Identifier: MIT
"""A table in a polars DataFrame, against a summary of the same trace."""
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from .common import FLYREC, ROOT, hold
from .reading import measure

PACKAGES = ["python=3.13", "python-duckdb", "pyarrow", "polars", "pandas"]
FRAME_RATIO = 2
# The clock starts once polars is imported, and so takes in the loading of flyrec's reader.
READ = """
import sys, time, polars
began = time.perf_counter()
import flyrec
trace = flyrec.open(sys.argv[1])
rows = len(polars.DataFrame(trace.table("sched_switch"))) if "sched_switch" in trace.tables else 0
print(rows, time.perf_counter() - began)
"""


def read_switches(python: Path, site: str, trace: Path) -> tuple[int, float]:
    rows, seconds = subprocess.check_output([python, "-B", "-c", READ, trace],
                                            env={**os.environ, "PYTHONPATH": site}).split()
    return int(rows), float(seconds)


def bench_frames(traces: list[Path], rounds: int) -> bool:
    subprocess.run([ROOT / "scripts/conda-python", "data", *PACKAGES], check=True)
    python = ROOT / "build/conda/data/bin/python"
    if not python.exists():
        print("frames: skipped, since there is no polars")
        return True
    subprocess.run(["make", "-s", "-C", ROOT, f"PYTHON={python}", "python-reader"], check=True)
    met = True
    with tempfile.TemporaryDirectory() as site:
        for path in ROOT / "lib/python/flyrec", *ROOT.glob("build/python/_flyrec*.so"):
            Path(site, path.name).symlink_to(path)
        for trace in traces:
            rows, _ = read_switches(python, site, trace)
            if not rows:
                print(f"{trace.name} has no switches")
                continue
            runs = [(read_switches(python, site, trace)[1],
                     measure([FLYREC, "summary", str(trace)]).seconds) for _ in range(rounds)]
            frame, summary = (float(statistics.median(seconds)) for seconds in zip(*runs))
            print(f"{trace.name}: {rows:,} switches in {frame:.3f} s; summary in {summary:.3f} s")
            met &= hold("  a polars DataFrame, to summary", frame / summary, FRAME_RATIO)
    return met
