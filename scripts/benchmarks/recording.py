# SPDX-License-Identifier: MIT
"""Recording: against trace-cmd in a guest, and at full speed on this machine's CPUs."""
import os
import re
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .common import FLYREC, HELPERS, hold, run_in_guest

HACKBENCH = ["hackbench", "-g", "2", "-l", "300"]
STORM_CALLS = 4_000_000
# Idle turns of a loop between two calls, from flat out to a crawl.
STORM_PACES = [0, 100, 200, 400, 800, 1600, 3200, 6400]
STORM_BUFFERS: list[list[str]] = [[], ["-b", "32M"]]


class Recording(NamedTuple):
    before: float
    workload: float
    after: float
    cpu: float
    events: float
    bytes_each: float
    lost: float


def count_events(trace: Path) -> tuple[int, int]:
    """Those that the file holds, and those that the kernel says were lost."""
    counts = subprocess.check_output([FLYREC, "report", "--stat", trace], text=True)
    held, lost = (sum(map(int, re.findall(rf"^(?:{names}): (\d+)", counts, re.M)))
                  for names in ("read events", "overrun|dropped events"))
    return held, lost


def read_recording(trace: Path) -> Recording:
    before, workload, after, cpu = map(float, trace.with_suffix(".cost").read_text().split())
    events, lost = count_events(trace)
    return Recording(before, workload, after, cpu, events, trace.stat().st_size / events, lost)


def median_recording(traces: list[Path]) -> Recording:
    return Recording._make(statistics.median(column)
                           for column in zip(*map(read_recording, traces)))


def record_in_guest(recorders: dict[str, str], rounds: int, folder: Path) -> None:
    """Round 0 fills the guest's caches. The files are made in its memory."""
    helper = str(HELPERS / "recording-cost")
    script = ["set -e; out=$PWD; cd /var/tmp"]
    for turn in range(rounds + 1):
        for name, program in recorders.items():
            command = [helper, program, "record", "-e", "sched", "-e", "raw_syscalls", "-o",
                       "trace.dat", helper, "--workload", *HACKBENCH]
            script.append(f'{shlex.join(command)} >"$out/{name}-{turn}.cost"; '
                          f'mv trace.dat "$out/{name}-{turn}.dat"')
    run_in_guest(script, folder)


def bench_record(rounds: int) -> bool:
    recorders = {"trace-cmd": "trace-cmd", "flyrec": FLYREC}
    with tempfile.TemporaryDirectory() as folder:
        record_in_guest(recorders, rounds, Path(folder))
        stock, ours = (median_recording([Path(folder, f"{name}-{turn + 1}.dat")
                                         for turn in range(rounds)]) for name in recorders)
    print(f"{'record':<12}", *(f"{name:>11}" for name in Recording._fields))
    for name, figures in zip(recorders, (stock, ours)):
        print(f"{name:<12}", *(f"{figure:11.7g}" for figure in figures))
    return all([hold("from the call to the workload's start", ours.before / stock.before, 0.5),
                hold("from the workload's end to the exit", ours.after / stock.after, 0.2),
                hold("the recorder's CPU time", ours.cpu / stock.cpu, 0.5),
                hold("bytes for each event", ours.bytes_each / stock.bytes_each, 1),
                hold("lost events", ours.lost / max(stock.lost, 1), 1)])


def storm(workers: int, pace: int, flags: list[str], trace: Path) -> float:
    """The seconds that the calls take, each of which is two events."""
    return float(subprocess.check_output(
        ["unshare", "-m", FLYREC, "record", "-q", "--verbose=error", "--private", "-F", "-c",
         "-e", "raw_syscalls", "-o", trace, *flags,
         HELPERS / "call-storm", str(workers), str(STORM_CALLS // workers), str(pace)]))


def hold_rate(workers: int, flags: list[str], rounds: int, trace: Path) -> bool:
    for pace in STORM_PACES:
        pairs: list[tuple[float, float]] = []
        while len(pairs) < rounds:
            recorded = storm(workers, pace, flags, trace)
            if count_events(trace)[1]:
                break
            # A flight recorder has the same events enabled, and reads none of them.
            pairs.append((recorded, storm(workers, pace, ["-b", "1408", *flags, "--last", "1ms"],
                                          trace)))
        else:
            rate = 2 * STORM_CALLS / statistics.median(recorded for recorded, _ in pairs)
            slowdown = statistics.median(recorded / unread for recorded, unread in pairs)
            print(f"{workers:<10}{' '.join(flags) or 'default':<10}{rate / 1e6:16.2f}"
                  f"{slowdown:10.2f}", "" if pace else " (flat out)")
            return True
    print(f"{workers:<10}{' '.join(flags) or 'default':<10}every pace lost events")
    return False


def bench_rate(rounds: int) -> bool:
    print(f"{'workers':<10}{'buffer':<10}{'million events/s':>16}{'slowdown':>10}")
    with tempfile.TemporaryDirectory() as folder:
        return all([hold_rate(workers, flags, rounds, Path(folder, "trace.dat"))
                    for workers in sorted({1, len(os.sched_getaffinity(0))})
                    for flags in STORM_BUFFERS])
