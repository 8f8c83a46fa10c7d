# SPDX-License-Identifier: MIT
"""The spans of an entry probe and a return probe, when some of their events are missing."""
import json

from harness import perfetto
from harness.tracegen import Trace


def write_trace(path, calls, entry_field="__probe_sp", signature="n::g(int)"):
    """Each of `calls` is a time in microseconds, an event's name and a stack pointer."""
    trace, formats = Trace(), {}
    for name, label in ("f", ""), ("g_2", f', "{signature}"'):
        text = r' function=\"%s\"' if label else ""
        formats[name] = trace.add_format(
            "probes", name, ["unsigned long __probe_ip", f"u64 {entry_field}"],
            f'"(%lx){text}", REC->__probe_ip{label}')
        formats["/" + name] = trace.add_format(
            "probes", name + "__return",
            ["unsigned long __probe_func", "unsigned long __probe_ret_ip", "u64 __probe_sp"],
            f'"(%lx){text}", REC->__probe_func{label}')
    for time, name, sp in calls:
        field = "__probe_sp" if name.startswith("/") else entry_field
        trace.top.cpu(0).event(1000 * time, formats[name](7, **{field: sp}))
    trace.write(path)
    return path


CALLS = [
    # Recursion, in which the inner call's return is missing.
    (10, "f", 0x9008), (20, "f", 0x8fe8), (50, "/f", 0x9010),
    # The inner call's entry is missing.
    (100, "f", 0x9008), (110, "/f", 0x8ff0), (160, "/f", 0x9010),
    # A call that never returns, and then one in its place, which makes a tail call.
    (200, "f", 0x9008), (300, "f", 0x9008), (310, "g_2", 0x9008), (315, "/g_2", 0x9010),
    (320, "/f", 0x9010),
    # On arm64, a return leaves the stack pointer as it was.
    (400, "g_2", 0x7000), (407, "/g_2", 0x7000),
]


def test_summary_pairs_by_the_stack_pointer(flyrec, tmp_path):
    summary = json.loads(flyrec("summary", "--json", "-i",
                                write_trace(tmp_path / "t.dat", CALLS)).stdout)
    assert {row["name"]: (row["count"], row["total"], row["own"]) for row in summary["spans"]} == {
        "f": (3, 120000, 115000), "n::g(int)": (2, 12000, 12000)}
    assert "2 probed calls are left out" in str(summary["notes"])


def test_a_call_is_open_only_if_no_filter_could_hide_its_return(flyrec, tmp_path):
    calls = [(10, "f", 0x9008), (20, "g_2", 0x8008), (90, "/g_2", 0x8010)]
    for field, names in ("__probe_sp", {"f", "n::g(int)"}), ("__probe_sp_filtered", {"n::g(int)"}):
        summary = flyrec("summary", "--json", "-i", write_trace(tmp_path / "t.dat", calls, field))
        assert {row["name"] for row in json.loads(summary.stdout)["spans"]} == names


def test_perfetto_has_slices_and_keeps_the_events(flyrec, tmp_path):
    found = perfetto.export(
        flyrec, tmp_path, "-i", write_trace(tmp_path / "t.dat", CALLS[3:6] + CALLS[7:]),
        slices=perfetto.SLICES, events="select count(*) from ftrace_event")
    assert sorted(found["slices"]) == [
        [7, "probes", "f", 100000, 60000, 0], [7, "probes", "f", 300000, 20000, 0],
        [7, "probes", "n::g(int)", 310000, 5000, 1], [7, "probes", "n::g(int)", 400000, 7000, 0]]
    assert found["events"] == [[9]]


def test_explain_takes_the_name_that_the_probe_took(flyrec, tmp_path):
    signature = "(anonymous namespace)::Stack<a<int> >::push[abi:cxx11](int) [clone .isra.0]"
    path = write_trace(tmp_path / "t.dat", CALLS, signature=signature)
    for name in "Stack::push", "Stack<a<int> >::push", "(anonymous namespace)::Stack::push":
        assert signature in flyrec("explain", "--span", name, path).stdout
    for name in "Stack", "Stack::pus", "Stack::pushed":
        assert "has no span" in flyrec("explain", "--span", name, path, status=2).stderr


def test_a_uprobe_is_not_taken_for_an_interrupt(flyrec, tmp_path):
    """The kernel takes 1 from a preempt count of 0, and so borrows from the flags."""
    trace = Trace()
    probe = trace.add_format("probes", "f", ["int n"], '"n=%d", REC->n')
    for n, (flags, count) in enumerate([(0xff, 0xff), (0x09, 1), (0x10, 0)]):
        trace.top.cpu(0).event(n + 1, probe(7, n=n, common_flags=flags, common_preempt_count=count))
    trace.write(tmp_path / "t.dat")
    lines = flyrec("report", "-I", "-S", "-i", tmp_path / "t.dat").stdout.splitlines()
    assert [line.split()[-1] for line in lines if "n=" in line] == ["n=0"]
