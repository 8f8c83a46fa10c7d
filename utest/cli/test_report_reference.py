# SPDX-License-Identifier: MIT
"""Real recordings, against what trace-cmd printed for them."""
import re
from collections import Counter

import pytest
import zstandard

from harness.programs import decode

KINDS = ("all-events", "function", "function-arguments", "function_graph", "instances",
         "latency-wakeup_rt", "lost", "probes", "rt-hog", "sched", "sched-v6", "sched-zlib",
         "stacks", "timerlat")
PUBLIC = ("lisa-arm32-android-bprint-thermal", "lisa-arm32-thermal-unparsed-a",
          "lisa-arm64-bprint-multiline", "lisa-arm64-sched-load")
GAVE_UP = "[FAILED TO PARSE]"

# Where trace-cmd is wrong: how many lines of each event differ, and the right text of the first.
CORRECTED = {
    "kinds/all-events": {"timer_start": (57, "bucket_expiry=4294932286 cpu=0 idx=62 flags=")},
    "kinds/sched": {"timer_start": (28, "idx=160 flags=I")},
    "public/lisa-arm32-thermal-unparsed-a": {
        "thermal_power_actor_cpu_get_dyn_power": (
            390, "cpus=000000f0 freq=1900000 raw_cpu_power=1259 load={0x2,0x3,0x2,0x3} power=124"),
        "thermal_power_allocator": (
            195, "req_power={0x0,0x7c,0xa} total_req_power=134 granted_power={0xa9e,0x13ac,0x2f3} "
            "total_granted_power=8509 power_range=8511 max_allocatable_power=8511 "
            "current_temperature=47000 delta_temperature=10000"),
    },
}


def unpacked(path):
    with zstandard.open(path) as text:
        return decode(text.read())


@pytest.mark.parametrize("name", [*(f"kinds/{name}" for name in KINDS),
                                  *(f"public/{name}" for name in PUBLIC)])
def test_text_equals_trace_cmds(flyrec, shared, name):
    result = flyrec("report", shared / f"traces/{name}.dat")
    ours = result.stdout.split("\n")
    theirs = unpacked(shared / f"traces/{name}.txt.zst").split("\n")
    assert (len(ours), result.stderr) == (len(theirs), "")
    counts, first = Counter(), {}
    for our, their in zip(ours, theirs):
        if our != their:
            head, gave_up, _ = their.partition(GAVE_UP)
            assert our.startswith(head if gave_up else their.rpartition("flags=")[0] or their)
            event = re.search(r"\d: (\w+):", their)[1]
            counts[event] += 1
            first.setdefault(event, our)
    corrected = CORRECTED.get(name, {})
    assert counts == {event: count for event, (count, _) in corrected.items()}
    assert all(first[event].endswith(text) for event, (_, text) in corrected.items())


def test_two_files(flyrec, shared):
    kinds = shared / "traces/kinds"
    result = flyrec("report", "-i", kinds / "pair-host.dat", kinds / "pair-agent.dat")
    assert result.stdout.split("\n") == unpacked(kinds / "pair.txt.zst").split("\n")


def without_mistakes(text):
    """Debian's trace-cmd has wrong letters for three states, and for a lazy reschedule."""
    text = re.sub(r"(?<=\] )[WXZ](?= ==> )", lambda s: {"W": "I", "X": "Z", "Z": "X"}[s[0]], text)
    return re.sub(r"(?m)^(.{8}-\d+ +\d+)X", r"\1.", text).split("\n")


@pytest.mark.parametrize("name", [
    *(f"kinds/{name}" for name in KINDS if name != "sched-zlib"),
    *(f"public/{name}" for name in PUBLIC if "unparsed" not in name)])
def test_the_older_lines_equal_trace_cmd_3_1s(flyrec, stock, shared, name):
    path = shared / f"traces/{name}.dat"
    ours = flyrec("report", path, env={"FLYREC_LINE_FORMAT": "3.1"}).stdout.split("\n")
    theirs = stock("report", path).stdout
    # LISA's kernels are old enough for the letters of Debian's trace-cmd to be right.
    theirs = theirs.split("\n") if "lisa" in name else without_mistakes(theirs)
    assert len(ours) == len(theirs) > 3
    for our, their in zip(ours, theirs):
        if GAVE_UP in their or " timer_start: " in their:
            assert our.startswith(re.split(r"\[FAILED TO PARSE|flags=", their)[0])
        else:
            assert our == their


@pytest.mark.parametrize("name, options", [
    ("kinds/function", "-O parent -O offset"),
    ("kinds/function", "--ts-diff"),
    ("kinds/function_graph", "-l"),
    ("kinds/function_graph", "-R"),
    ("kinds/function_graph", "-l -R"),
    ("kinds/function", "--raw-ts"),
    ("kinds/function_graph", "--ts-diff"),
    ("kinds/function_graph", "-t -O tailprint -O depth"),
    ("kinds/function_graph", "-N"),
    ("kinds/rt-hog", "-w -N"),
    ("kinds/instances", "--stat"),
    ("kinds/instances", "--first-event --last-event"),
    ("kinds/sched-v6", "--stat"),
    ("kinds/sched-v6", "-f"),
    ("kinds/sched-v6", "-E"),
    ("kinds/sched-v6", "-p"),
    ("kinds/sched-v6", "--uname"),
    ("public/lisa-arm64-sched-load", "-n sched_switch --align-ts --cpu 1,3"),
    ("public/lisa-arm64-sched-load", "--events"),
    ("public/lisa-arm64-bprint-multiline", "-P"),
])
def test_options_agree_with_trace_cmd(flyrec, stock, shared, name, options):
    args = ["report", "-i", shared / f"traces/{name}.dat", *options.split()]
    ours = flyrec(*args, "--line-format", "3.1").stdout
    assert ours.count("\n") > 2 or options == "-p"
    theirs = stock(*args).stdout
    assert ours.split("\n") == (without_mistakes(theirs) if options == "-l" else theirs.split("\n"))


@pytest.mark.parametrize("name, options", [
    ("sched-v6", "--pid 0,20 --pid 144"),
    ("sched-v6", "--comm hackbench"),
    ("sched-v6", "--comm rcu_preempt,rcuc/1 --pid 144 -F sched/sched_switch"),
    ("sched-v6", "-v -F sched/sched_switch --pid 20"),
    ("sched-v6", "--debug"),
    ("instances", "--boundary"),
    ("lost", "--boundary"),
    ("function_graph", "--boundary"),
])
def test_options_agree_with_trace_cmd_3_4(flyrec, newest_stock, shared, name, options):
    args = ["report", *options.split(), shared / f"traces/kinds/{name}.dat"]
    ours = flyrec(*args).stdout.split("\n")
    assert len(ours) > 10
    assert ours == newest_stock(*args).stdout.split("\n")


@pytest.mark.parametrize("name", ["rt-hog", "sched-v6"])
def test_a_window_is_a_part_of_the_whole(flyrec, shared, name):
    path = shared / f"traces/kinds/{name}.dat"
    lines = flyrec("report", "-Nt", path).stdout.splitlines()
    part = lines[len(lines) * 3 // 4:][:200]
    first, last = (re.search(r"\d+\.\d{9}", line)[0] for line in (part[0], part[-1]))
    window = flyrec("report", "-Nt", "--from", first, "--to", last, path).stdout
    assert window.splitlines()[1:] == part


@pytest.mark.parametrize("name, cut", [("rt-hog", 20000), ("sched", 300)],
                         ids=["recorded", "extracted"])
def test_a_cut_file_of_trace_cmds_keeps_its_cpus(flyrec, shared, tmp_path, name, cut):
    """The cut takes the table of CPUs, and the end of the last one's data."""
    path = shared / f"traces/kinds/{name}.dat"
    (tmp_path / "cut.dat").write_bytes(path.read_bytes()[:-cut])
    result = flyrec("report", "-N", tmp_path / "cut.dat", status=1)
    assert "CPU numbers are inferred" in result.stderr
    whole = flyrec("report", "-N", path).stdout.splitlines()
    kept = result.stdout.splitlines()
    assert [line for line in kept if "[000]" in line] == [line for line in whole if "[000]" in line]
    assert len(whole) * 0.8 < len(kept) < len(whole)
    assert set(kept) < set(whole)
