# SPDX-License-Identifier: MIT
"""Reading traces: against trace-cmd's report, and as a trace grows."""
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from .common import FLYREC, HELPERS, ROOT, Cost, hold, reach

REPORT_RATIO = 30
REPORT_MIB = 100
ANSWER_MIB = 200
# What each must reach on every file.
ANSWERS = {"summary": (["summary"], 30),
           "perfetto": (["export", "--format", "perfetto"], 15),
           "jsonl": (["export", "--format", "jsonl"], 15)}
# It makes two summaries.
DIFF_RATIO = 2.2
EXPLAIN_RATIO = 3
PROFILE_RATIO = 15
PARQUET_RATIO = 12
PARQUET_MB = 20
# Both read it alike. It keeps one CPU's share of the tasks' events.
FILTER = ".*: common_pid > 0 && CPU == 0"
UNPACK_RATIO = 1.25
SMALL_EVENTS = 4_000_000


def measure(command: list[str]) -> Cost:
    # Through time(1): a child of this process would count our memory as its own.
    with tempfile.NamedTemporaryFile("r") as kib:
        start = time.perf_counter()
        subprocess.run(["/usr/bin/time", "-f", "%M", "-o", kib.name, *command],
                       stdout=subprocess.DEVNULL, check=True)
        return Cost(time.perf_counter() - start, int(kib.read()) / 1024)


def compare(commands: list[list[str]], rounds: int) -> list[Cost]:
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    return [Cost(statistics.median(cost.seconds for cost in costs), max(cost.mib for cost in costs))
            for costs in zip(*runs)]


def cell(cost: Cost) -> str:
    return f"{cost.seconds:9.3f} s{cost.mib:5.0f} MiB"


def bench_report(traces: list[Path], rounds: int) -> bool:
    print(f"{'report':<22}{'trace-cmd':>20}{'flyrec':>20}{'ratio':>10}{'one core':>10}{'-F':>10}")
    rows, mib = [], 0.0
    for trace in traces:
        report = ["report", "-i", str(trace)]
        filtered = [*report, "-F", FILTER]
        stock, ours, one_core, stock_filtered, ours_filtered = compare(
            [["trace-cmd", *report], [FLYREC, *report], ["taskset", "-c", "0", FLYREC, *report],
             ["trace-cmd", *filtered], [FLYREC, *filtered]], rounds)
        rows.append([stock.seconds / ours.seconds, stock.seconds / one_core.seconds,
                     stock_filtered.seconds / ours_filtered.seconds])
        mib = max(mib, ours.mib)
        print(f"{trace.name:<22}{cell(stock)}{cell(ours)}", *(f"{r:9.1f}" for r in rows[-1]))
    means = [statistics.geometric_mean(column) for column in zip(*rows)]
    print(f"{'geometric mean':<62}", *(f"{mean:9.1f}" for mean in means))
    return all([reach("report, times as fast", means[0], REPORT_RATIO),
                hold("its memory, in MiB", mib, REPORT_MIB)])


def bench_answers(traces: list[Path], rounds: int) -> bool:
    met = True
    for trace in traces:
        file = ["-i", str(trace)]
        stock, *ours = compare([["trace-cmd", "report", *file],
                                *([FLYREC, *words, *file] for words, _ in ANSWERS.values())],
                               rounds)
        print(f"{trace.name:<20}{cell(stock)} for trace-cmd's report")
        for (name, (_, least)), cost in zip(ANSWERS.items(), ours):
            met &= reach(f"  {name:<18}{cell(cost)}", stock.seconds / cost.seconds, least)
            met &= cost.mib <= ANSWER_MIB or hold("  its memory, in MiB", cost.mib, ANSWER_MIB)
        [diff] = compare([[FLYREC, "diff", *file, *file]], rounds)
        met &= hold(f"  {'diff, to summary':<18}{cell(diff)}", diff.seconds / ours[0].seconds,
                    DIFF_RATIO)
        if subprocess.run([FLYREC, "explain", *file], capture_output=True).returncode:
            print("  explain finds nothing to explain")
            continue
        summary, explain = compare([[FLYREC, name, *file] for name in ("summary", "explain")],
                                   rounds)
        met &= hold(f"  {'explain, to summary':<18}{cell(explain)}",
                    explain.seconds / summary.seconds, EXPLAIN_RATIO)
        met &= explain.mib <= ANSWER_MIB or hold("  its memory, in MiB", explain.mib, ANSWER_MIB)
    return met


def bench_profile(traces: list[Path], rounds: int) -> bool:
    met = True
    for trace in traces:
        words = ["report", "--profile", "-i", str(trace)]
        stock, ours = compare([[str(ROOT / "scripts/trace-cmd-3.4"), *words], [FLYREC, *words]],
                              rounds)
        print(f"{trace.name:<20}{cell(stock)} for trace-cmd 3.4's report --profile")
        met &= reach(f"  {'profile':<18}{cell(ours)}", stock.seconds / ours.seconds, PROFILE_RATIO)
        met &= ours.mib <= ANSWER_MIB or hold("  its memory, in MiB", ours.mib, ANSWER_MIB)
    return met


def bench_parquet(traces: list[Path], rounds: int) -> bool:
    """The targets are for the scheduler's events; other traces only show their figures."""
    met = True
    for trace in traces:
        with tempfile.TemporaryDirectory() as folder:
            stock, ours = compare(
                [[str(ROOT / "scripts/trace-cmd-3.4"), "report", "-i", str(trace)],
                 [FLYREC, "export", "--format", "parquet", "-o", folder, str(trace)]], rounds)
            sizes = {path.stem: path.stat().st_size / 1e6 for path in Path(folder).iterdir()}
        ratio, total = stock.seconds / ours.seconds, sum(sizes.values())
        print(f"{trace.name:<20}{cell(ours)}, {ratio:.1f} times as fast; {total:.1f} MB, of which "
              f"thread_state and slice are {sizes['thread_state'] + sizes['slice']:.1f}")
        met &= ours.mib <= ANSWER_MIB or hold("  its memory, in MiB", ours.mib, ANSWER_MIB)
        if trace.name == "sched.dat":
            met &= reach("  to trace-cmd 3.4's report, times as fast", ratio, PARQUET_RATIO)
            met &= hold("  all its files, in MB", total, PARQUET_MB)
    return met


def bench_packed(traces: list[Path], rounds: int) -> bool:
    """Packs the smallest trace in version 6, which has no compression of its own."""
    met = True
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR") or "/var/tmp") as folder:
        plain, packed = f"{folder}/plain", f"{folder}/packed"
        subprocess.run([FLYREC, "convert", "--file-version", "6", "-o", plain,
                        "-i", min(traces, key=os.path.getsize)], check=True)
        for tool in ("gzip", "xz", "zstd"):
            with open(packed, "wb") as file:
                subprocess.run([tool, "-1c", plain], stdout=file, check=True)
            unpack = ["sh", "-c", '$0 -dc <"$1" >"$1.out"; rm "$1.out"', tool, packed]
            theirs, ours = compare([unpack, [FLYREC, "dump", packed]], rounds)
            met &= hold(f"{f'dump, to {tool} -dc':<20}{cell(ours)}", ours.seconds / theirs.seconds,
                        UNPACK_RATIO)
    return met


def record_calls(trace: str, count: int) -> None:
    subprocess.run(["unshare", "-m", FLYREC, "record", "-q", "--private", "-F", "-c", "-b", "32M",
                    "-e", "raw_syscalls", "-o", trace, HELPERS / "count-calls", str(count // 2)],
                   check=True)


def bench_growth(rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        small, large = f"{folder}/small.dat", f"{folder}/large.dat"
        record_calls(small, SMALL_EVENTS)
        record_calls(large, 10 * SMALL_EVENTS)
        ends = subprocess.check_output([FLYREC, "report", "--last-event", large], text=True)
        near_end = max(map(float, re.findall(r"\d+\.\d+", ends))) - 0.001
        costs = compare([[FLYREC, "report", small], [FLYREC, "report", large],
                         [FLYREC, "report", large, "--from", f"{near_end:.6f}"]], rounds)
    for name, cost in zip([f"{SMALL_EVENTS:,} events", "ten times that", "their last ms"], costs):
        print(f"{name:<22}{cell(cost)}")
    once, tenfold, tail = costs
    return all([hold("ten times the events, in time", tenfold.seconds / once.seconds, 11),
                hold("ten times the events, in memory", tenfold.mib / once.mib, 1.1),
                hold("--from near the end, to a full pass", tail.seconds / tenfold.seconds, 0.01)])
