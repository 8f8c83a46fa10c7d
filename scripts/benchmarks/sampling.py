# SPDX-License-Identifier: MIT
"""--sample beside perf's DWARF unwinding, on a program that spends its time under libc's qsort."""
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from .common import FLYREC, hold, reach
from .recording import count_events

RATE = "999"
# It prints how long its work took and its CPU time, so
# that a recorder's start and end are not counted.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }
__attribute__((noinline)) static int sort_numbers(void)
{
    static int numbers[100000];
    for (int i = 0; i < 100000; i++)
        numbers[i] = rand() >> 1;
    qsort(numbers, 100000, sizeof(int), compare);
    return numbers[0];
}
int main(void)
{
    struct timespec a, b;
    clock_gettime(CLOCK_MONOTONIC, &a);
    for (int i = 0; i < 150; i++)
        sort_numbers();
    clock_gettime(CLOCK_MONOTONIC, &b);
    printf("%f %f\n", b.tv_sec - a.tv_sec + (b.tv_nsec - a.tv_nsec) / 1e9, clock() / 1e6);
}
"""
RECORDERS: dict[str, list[str]] = {
    "plain": [],
    "flyrec": [FLYREC, "record", "-q", "--private", "-F", "-c", "--sample", RATE],
    "perf": ["perf", "record", "-q", "--no-buildid-cache", "--call-graph", "dwarf", "-F", RATE,
             "-o", "perf.data"],
}
# flyrec shows no inlined functions, and looking for them would slow perf down.
REPORTS = {"flyrec": [FLYREC, "summary"], "perf": ["perf", "report", "--stdio", "--no-inline"]}
FILES = {"flyrec": "trace.dat", "perf": "perf.data"}


def run(command: list[str], folder: str) -> str:
    return subprocess.run(["unshare", "-m", *command], cwd=folder, check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL).stdout


def seconds(command: list[str], folder: str) -> float:
    start = time.perf_counter()
    run(command, folder)
    return time.perf_counter() - start


def percent_whole(stacks: list[str]) -> float:
    return 100 * sum(bool(re.search(r"\b_start\b", stack)) for stack in stacks) / len(stacks)


def bench_sample(rounds: int) -> bool:
    works: dict[str, list[list[float]]] = {name: [] for name in RECORDERS}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["gcc", "-O2", "-o", "sort", "-x", "c", "-"], input=PROGRAM, text=True,
                       cwd=folder, check=True)
        for turn in range(rounds):
            for name in list(RECORDERS)[::1 if turn % 2 else -1]:
                times = run([*RECORDERS[name], "./sort"], folder)
                works[name].append([float(word) for word in times.split()])
        whole = {
            "flyrec": percent_whole(re.findall(r"user=\[.*", run([FLYREC, "report"], folder))),
            "perf": percent_whole(run(["perf", "script", "--no-inline", "-F", "ip,sym"],
                                      folder).strip().split("\n\n")),
        }
        sizes = {name: Path(folder, file).stat().st_size for name, file in FILES.items()}
        prints = {name: statistics.median(seconds(command, folder) for _ in range(5))
                  for name, command in REPORTS.items()}
        lost = count_events(Path(folder, FILES["flyrec"]))[1]
    # A machine's speed drifts, so each ratio is of neighbouring runs.
    slowdown, cpu = ({name: statistics.median(ours[kind] / plain[kind] for ours, plain
                                              in zip(works[name], works["plain"]))
                      for name in FILES} for kind in (0, 1))
    for name in FILES:
        print(f"{name:<8}{whole[name]:6.1f}% whole{slowdown[name]:8.3f} times as slow"
              f"{cpu[name]:8.3f} times the CPU"
              f"{sizes[name] / 1024:9.0f} KiB{prints[name]:8.3f} s to print")
    return all([reach("sample: % of stacks that are whole", round(whole["flyrec"], 1),
                      round(whole["perf"], 1)),
                hold("sample: slowdown, over perf's", slowdown["flyrec"] / slowdown["perf"], 1),
                hold("sample: size, over perf's", sizes["flyrec"] / sizes["perf"], 0.05),
                hold("sample: time to print, over perf's", prints["flyrec"] / prints["perf"], 0.5),
                hold("sample: lost samples", lost, 0)])
