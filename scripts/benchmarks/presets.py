# SPDX-License-Identifier: MIT
"""What the default preset costs a parallel build, and a program that only makes system calls."""
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .common import FLYREC, ROOT, hold
from .recording import count_events

# Many small files, so that processes and system calls are a large part of the work.
SOURCES = sorted([*ROOT.glob("lib/base/*.c"), *ROOT.glob("lib/format/*.c")])
MAKEFILE = f"""VPATH = {ROOT}/lib/base:{ROOT}/lib/format
CFLAGS = -O2 -D_GNU_SOURCE -I{ROOT}/lib -I{ROOT}/lib/include
all: {' '.join(source.with_suffix('.o').name for source in SOURCES)}
"""
COPY = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=2000000", "status=none"]
TIME = ["time", "-f", "%e %U %S", "-o"]


class Times(NamedTuple):
    wall: float
    cpu: float
    recorder_cpu: float


class Slowdown(NamedTuple):
    """The median ratios of recorded to plain runs, and all their lost events."""
    wall: float
    cpu: float
    lost: int


def run(recorder: list[str], workload: list[str], folder: str) -> Times:
    subprocess.run([*TIME, "outer", *recorder, *TIME, "inner", *workload], cwd=folder, check=True)
    outer, inner = ([float(word) for word in Path(folder, name).read_text().split()]
                    for name in ("outer", "inner"))
    return Times(inner[0], sum(inner[1:]), sum(outer[1:]) - sum(inner[1:]))


def compare(name: str, workload: list[str], rounds: int, folder: str) -> Slowdown:
    recorder = ["unshare", "-m", FLYREC, "record", "-q", "--private", "-F", "-c"]
    trace, pairs, lost = Path(folder, "trace.dat"), [], 0
    for turn in range(rounds):
        # A machine's speed drifts, so each ratio is of neighbouring runs, in either order.
        order: list[list[str]] = [[], recorder] if turn % 2 else [recorder, []]
        times = {bool(prefix): run(prefix, workload, folder) for prefix in order}
        pairs.append((times[False], times[True]))
        lost += count_events(trace)[1]
    for label, runs in zip(("plain", "recorded"), zip(*pairs)):
        wall, cpu, own = map(statistics.median, zip(*runs))
        print(f"{name:<8}{label:<10}{wall:8.2f} s{cpu:8.2f} s of CPU{own:8.2f} s in the recorder")
    print(f"{name:<8}{count_events(trace)[0]} events in {trace.stat().st_size / 2**20:.1f} MiB")
    return Slowdown(statistics.median(ours.wall / plain.wall for plain, ours in pairs),
                    statistics.median(ours.cpu / plain.cpu for plain, ours in pairs), lost)


def bench_preset(rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Makefile").write_text(MAKEFILE)
        make = ["make", "-sB", f"-j{len(os.sched_getaffinity(0))}"]
        build = compare("build", make, rounds, folder)
        copy = compare("dd", COPY, rounds, folder)
    print(f"dd takes {copy.cpu:.2f} times the CPU time, and lost {copy.lost} events")
    return all([hold("a parallel build's wall time, to a plain one's", build.wall, 1.05),
                hold("its CPU time, to a plain one's", build.cpu, 1.05),
                hold("its lost events", build.lost, 0)])
