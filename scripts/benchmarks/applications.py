# SPDX-License-Identifier: MIT
"""What annotations and the Python hook cost a program."""
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from .common import FLYREC, HELPERS, ROOT, hold

PEERS = ["python=3.11", "python-duckdb", "viztracer"]
FIB_CALLS = 635621
FIB = """import time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
began = time.perf_counter()
fib(27)
print(time.perf_counter() - began)
"""


def bench_annotate() -> bool:
    helper = str(HELPERS / "annotation-cost")
    command = [FLYREC, "record", "-q", "--strict"]
    if os.geteuid():
        command += ["--preset", "spans", helper]
    else:
        name = f"bench-{os.getpid()}"
        command = ["unshare", "-m", *command, "--private", "-F", "-c", "-B", name, "-b", "16M",
                   "-e", "sys_enter_getppid", helper,
                   f"/sys/kernel/tracing/instances/{name}/trace_marker"]
    alone = float(subprocess.check_output([helper]).split()[0])
    with tempfile.TemporaryDirectory() as folder:
        call, clock, *marker = map(float, subprocess.check_output(command, cwd=folder).split())
    print(f"annotate: a recorded call {call:.1f} ns, clock_gettime {clock:.1f} ns, trace_marker",
          f"{marker[0]:.0f} ns" if marker else "skipped, since it needs root")
    return all([hold("a call with no recorder, in ns", alone, 2),
                hold("a recorded call, to clock_gettime", call / clock, 2),
                *(hold("a recorded call, to trace_marker", call / ns, 0.2) for ns in marker)])


def time_fib(command: list[str], folder: str) -> tuple[float, float]:
    """The nanoseconds of each call, and the seconds of the whole run."""
    began = time.perf_counter()
    inner = subprocess.check_output([*command, "fib.py"], cwd=folder).split()[0]
    return float(inner) * 1e9 / FIB_CALLS, time.perf_counter() - began


def bench_python(rounds: int) -> bool:
    met = True
    viztracer = ["viztracer", "--quiet", "--tracer_entries", str(2 * FIB_CALLS)]
    for name, packages, peer, most in [("peers", PEERS, viztracer, 0.75),
                                       ("3.13", ["python=3.13"], ["cProfile", "-o", "out"], 0.7)]:
        subprocess.run([ROOT / "scripts/conda-python", name, *packages], check=True)
        python = str(ROOT / "build/conda" / name / "bin/python")
        if not os.path.exists(python):
            print(f"python: {peer[0]} is skipped")
            continue
        # The peer is last, so that its seconds of saving do not come between a round's timings.
        commands = [[python],
                    [FLYREC, "record", "-q", "--strict", "--python", python],
                    [python, "-m", *peer]]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "fib.py").write_text(FIB)
            runs = [[time_fib(command, folder) for command in commands] for _ in range(rounds)]
        plain, ours, theirs = (statistics.median(ns for ns, _ in run) for run in zip(*runs))
        _, our_run, their_run = (statistics.median(s for _, s in run) for run in zip(*runs))
        print(f"{packages[0]}: a call takes {plain:.0f} ns; {peer[0]} adds {theirs - plain:.0f} ns "
              f"and runs {their_run:.2f} s; flyrec {ours - plain:.0f} ns and {our_run:.2f} s")
        # A machine's speed drifts, so separate medians could come from a fast and a slow spell.
        ratios = sorted((our_ns - plain_ns) / (their_ns - plain_ns)
                        for (plain_ns, _), (our_ns, _), (their_ns, _) in runs)
        print(f"half of the rounds' ratios are from {ratios[rounds // 4]:.2f} to "
              f"{ratios[rounds * 3 // 4]:.2f}")
        met &= hold(f"time added to a call, to {peer[0]}'s", statistics.median(ratios), most)
        if peer is viztracer:
            met &= hold("the whole run, to viztracer's", our_run / their_run, 0.25)
    return met
