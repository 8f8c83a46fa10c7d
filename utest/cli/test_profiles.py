# SPDX-License-Identifier: MIT
"""What summary, diff and explain make of samples."""
import json
import random
import re
from collections import Counter

from harness.explanations import cause, explain_fixture, notes  # noqa: F401
from harness.profiles import TEMPLATE, Sampled, two_programs
from harness.scheduler import US

MS = 1000 * US


def summary(flyrec, path, *args):
    return json.loads(flyrec("summary", "--json", path, *args).stdout)


def hottest(found, *keys):
    return [(row["name"], *(row[key] for key in keys)) for row in found["hot_functions"]]


def test_own_and_total_count_recursion_once(flyrec, tmp_path):
    path = two_programs().write(tmp_path / "a.dat")
    found = summary(flyrec, path)
    expected = [("leaf", 50, 50), ("spin", 20, 20), ("walk", 15, 65), (TEMPLATE, 10, 10),
                ("leaf [kernel]", 5, 5), ("main", 0, 90), ("ksys_read [kernel]", 0, 5),
                ("read", 0, 5)]
    assert hottest(found, "count", "total_count") == expected
    assert hottest(found, "percent", "total_percent") == expected
    assert hottest(found, "own", "total") == [(name, own * MS, total * MS)
                                              for name, own, total in expected]
    assert "10 of 100 samples (10.0%) had a stack that is cut" in notes(found)
    assert "7 samples of idle CPUs" in notes(found)
    assert hottest(summary(flyrec, path, "--task", "other"), "percent") == [
        ("spin", 100), ("main", 0)]
    assert hottest(summary(flyrec, path, "--task", "10"), "percent")[0] == ("leaf", 62.5)
    assert hottest(summary(flyrec, path, "--sort", "total"))[:2] == [("main",), ("walk",)]


def test_the_table_leads_a_file_that_is_mostly_samples(flyrec, tmp_path):
    for count, leads in (50, True), (2, False):
        trace = Sampled({10: "app"})
        trace.begin(0, 0)
        trace.switch(1, 0, 10)
        trace.begin(2, 0)
        trace.end(trace.sample(10, 10, "hot\x1b < main", count=count), 0)
        text = flyrec("summary", trace.write(tmp_path / "a.dat")).stdout
        assert (text.index("Hottest functions") < text.index("\nSpans")) == leads
        assert f"{count}  hot\\x1b\n" in text


def test_long_names_lose_their_arguments_on_the_screen(flyrec, tmp_path):
    text = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
    names = {
        f"std::map<{text}, int>::find(int)": "std::map<...>::find(int)",
        f"operator<< <{text} >(int)": "operator<< <std::basic_string<...> >(int)",
        f"run({', '.join(['unsigned long'] * 5)}) const": "run(...) const",
        f"<alloc::vec::Vec<{text}> as core::ops::Drop>::drop":
            "<alloc::vec::Vec<...> as core::ops::Drop>::drop",
        f"std::sort<{text}, std::le...": "std::sort<...",
        "std::vector<long>::size()": "std::vector<long>::size()"}
    trace = Sampled({10: "app"})
    for at, name in enumerate(names):
        trace.sample(at, 10, name)
    path = trace.write(tmp_path / "a.dat")
    for args, expected in ((), names.values()), (("--rows", "all"), names):
        shown = re.findall(r"(?m)^ +16.7%.* ms +1  (.*)", flyrec("summary", path, *args).stdout)
        assert sorted(shown) == sorted(expected)


def test_cycles_become_time_only_at_a_known_rate(flyrec, tmp_path):
    trace = Sampled({10: "app"}, "cycles")
    at = trace.sample(1000, 10, "steady", count=10, period=3000)
    trace.sample(at - 990, 10, "burst", count=10, every=10, period=1000)
    found = summary(flyrec, trace.write(tmp_path / "a.dat"))
    assert hottest(found, "percent") == [("steady", 75), ("burst", 25)]
    assert "own" not in found["hot_functions"][0]
    trace.describe("sample-hz 1000")
    flyrec("split", "-i", trace.write(tmp_path / "a.dat"), "-o", tmp_path / "part.dat")
    for path in tmp_path / "a.dat", *tmp_path.glob("part.dat*"):
        assert hottest(summary(flyrec, path), "own") == [("steady", 10 * MS), ("burst", 100 * US)]


def test_any_chain_is_split_at_its_joints(flyrec, tmp_path):
    chance, trace, own, total = random.Random(1), Sampled({10: "app"}), Counter(), Counter()
    for at in range(2000):
        frames = ["".join(chance.choices(["<", "a", "b<", "<<", "a <b"], k=chance.randrange(3)))
                  + "." * chance.randrange(2) for _ in range(chance.randrange(6))]
        frames = [f"f{frame}" for frame in frames]
        trace.sample(at, 10, " < ".join(frames))
        own[frames[0] if frames else "(unknown)"] += 1
        total.update(set(frames or ["(unknown)"]))
    for at, junk in enumerate(["<", " <", "< ", " < ", " < < ", " <  < "], 2000):
        trace.sample(at, 20, junk)
    path = trace.write(tmp_path / "a.dat")
    assert sum(row["count"] for row in summary(flyrec, path)["hot_functions"]) == 2006
    assert set(hottest(summary(flyrec, path, "--task", "10"), "count", "total_count")) == {
        (name, own[name], total[name]) for name in total}


def test_diff_tells_a_slower_function_from_chance(flyrec, tmp_path):
    def run(name, every, **counts):
        trace, at = Sampled({10: "app"}), 1000
        for function, count in counts.items():
            at = trace.sample(at, 10, f"{function} < main", count=count, every=every,
                              period=every * US)
        trace.sample(2_000_000, 10, "end")
        return trace.write(tmp_path / name)

    before = run("before.dat", 1000, parse=200, sort=500, rare=20)
    same = run("same.dat", 500, parse=400, sort=1000, rare=60)
    flyrec("diff", before, same, "--fail-above", "20%")
    slower = run("slower.dat", 1000, parse=500, sort=500, rare=30)
    found = json.loads(flyrec("diff", "--json", before, slower, "--fail-above", "20%",
                              status=3).stdout)
    assert [(row["name"], row["verdict"]) for row in found["changes"]] == [("parse", "regression")]


def waiting_for_a_backend():
    """The backend also runs before and after the request, and another task runs meanwhile."""
    trace = Sampled({10: "front", 11: "back", 20: "other"}, cpus=3)
    trace.switch(10, 0, 10)
    trace.switch(10, 1, 11)
    trace.switch(10, 2, 20)
    trace.sample(500, 20, "unrelated", count=400, cpu=2)
    at = trace.sample(500, 11, "earlier", count=110, cpu=1)
    at = trace.sample(at, 11, "compress < serve", count=60, cpu=1)
    at = trace.sample(at, 11, "hash < serve", count=20, cpu=1)
    trace.sample(at, 11, "later", count=200, cpu=1)
    trace.begin(100_000, 0)
    trace.sample(100_500, 10, "parse < main", count=10)
    trace.switch(110_000, 0, 0)
    trace.wake(190_000, 1, 10, 0)
    trace.switch(190_001, 0, 10)
    trace.end(190_010, 0)
    trace.switch(400_000, 2, 0)
    return trace


def test_explain_names_the_functions_that_ran_on_the_path(explain, flyrec, tmp_path):
    found = explain(waiting_for_a_backend(), "--span", "request")
    assert cause(found)[:2] == ("running", "back")
    assert found["sentence"].endswith(
        "which ran for 80.0 ms, most of all in compress (75% of 80 samples) and hash (25%).")
    assert hottest(found, "own") == [("compress", 60 * MS), ("hash", 20 * MS), ("parse", 10 * MS)]
    assert found["samples"] == 90 and "sample" not in notes(found)
    text = flyrec("explain", tmp_path / "t.dat", "--span", "request").stdout
    assert "60.0 ms   66.7%  compress\n" in text
    assert ", most of all in unrelated (100% of" in explain(
        waiting_for_a_backend(), "--task", "other")["sentence"]


def test_explain_with_samples_alone(explain):
    assert "sampled most of all in leaf (71% of 70 samples)" in explain(
        two_programs(), "--task", "app")["sentence"]


def test_a_note_says_how_to_name_jit_code(flyrec, tmp_path):
    trace = Sampled({10: "node"})
    at = trace.sample(1000, 10, "0x7f00 < main", count=3)
    trace.sample(at, 10, "node+0x20 < 0x7f00 < main", "0xffff0010", count=7)
    found = notes(summary(flyrec, trace.write(tmp_path / "a.dat")))
    assert "3 of 10 samples had only an address" in found and "--perf-basic-prof" in found
