# SPDX-License-Identifier: MIT
"""Stacks in other tools' formats, as those tools read them."""
import re
import shutil
from collections import Counter

import pytest

from harness import perfetto
from harness.profiles import TEMPLATE, Sampled, two_programs
from harness.programs import Program
from harness.samples import MIXED


@pytest.fixture(name="pprof")
def pprof_fixture(flyrec, tmp_path):
    """Exports a trace, and gives pprof's types of value and its stacks, in folded form."""
    if not shutil.which("go"):
        pytest.skip("no pprof: scripts/test installs golang-go")

    def read(*args):
        flyrec("export", "--format", "pprof", "-o", tmp_path / "a.pb.gz", *args)
        result = Program("go")("tool", "pprof", "-raw", tmp_path / "a.pb.gz")
        assert not result.stderr
        types, samples, locations = re.search(r"Samples:\n(.*?)\n(.*)Locations\n(.*)Mappings",
                                              result.stdout, re.S).groups()
        names = dict(re.findall(r"(?m)^ *(\d+): 0x0 M=1 (.*) :0(?::0)? s=0", locations))
        stacks = {}
        for values, ids, task in re.findall(r"([\d ]+): ([\d ]+)\n +thread:\[(.*)\]\n", samples):
            stack = ";".join([task, *(names[one] for one in ids.split()[::-1])])
            stacks[stack] = [int(value) for value in values.split()]
        return types.split(), stacks
    return read


def folded(flyrec, *args):
    lines = flyrec("export", "--format", "folded", *args).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def test_pprof_reads_samples(flyrec, pprof, tmp_path):
    path = two_programs().write(tmp_path / "a.dat")
    types, stacks = pprof(path)
    assert types == ["samples/count", "cpu/nanoseconds"]
    assert stacks[f"helper;[cut];{TEMPLATE}"] == [10, 10 ** 7]
    assert stacks == {stack: [n, n * 10 ** 6] for stack, n in folded(flyrec, path).items()}
    assert pprof(path, "--from", "100")[1] == {}

    cycles = Sampled({10: "app"}, "cycles")
    cycles.sample(1000, 10, "", count=2, period=7)
    other = cycles.write(tmp_path / "b.dat")
    assert pprof(other) == (["samples/count", "cycles/count"], {"app;app": [2, 14]})
    assert pprof(path, other)[0] == ["samples/count"]


def test_pprof_reads_a_profile_of_several_gzip_members(pprof, tmp_path):
    trace = Sampled({10: "app"})
    for number in range(1500):
        trace.sample(number, 10, f"{number:f>1000} < main")
    assert len(pprof(trace.write(tmp_path / "a.dat"))[1]) == 1500


@pytest.mark.parametrize("kind, value", [
    ("events", "events/count"), ("functions", "wall/nanoseconds"), ("spans", "wall/nanoseconds")])
def test_pprof_has_the_folded_stacks(flyrec, pprof, kind, value):
    expected = {stack: [n] for stack, n in folded(flyrec, MIXED, "--stacks", kind).items()}
    assert expected and pprof(MIXED, "--stacks", kind) == ([value], expected)


def test_pprof_has_off_cpu_time(flyrec, pprof, shared):
    args = shared / "traces/causes/off-cpu-stacks.dat", "--stacks", "off-cpu"
    expected = {stack: [n] for stack, n in folded(flyrec, *args).items()}
    assert expected and pprof(*args) == (["off-cpu/nanoseconds"], expected)


STACKS = """with recursive stack(id, text) as (
        select site.id, frame.name from stack_profile_callsite site
        join stack_profile_frame frame on frame.id = frame_id where parent_id is null
    union all
        select site.id, text || ';' || frame.name from stack_profile_callsite site
        join stack on stack.id = parent_id join stack_profile_frame frame on frame.id = frame_id)
    select tid, pid, cpu, cpu_mode, text from perf_sample left join stack on stack.id = callsite_id
    join thread using (utid) left join process using (upid)"""
LEAVES = """select distinct mapping.name from stack_profile_frame frame
    join stack_profile_mapping mapping on mapping.id = mapping where frame.name = 'leaf'"""


@pytest.mark.parametrize("files", [1, 2])
def test_perfetto_has_call_stacks(flyrec, tmp_path, files):
    trace = two_programs()
    trace.sample(200_000, 20, "")
    paths = [trace.write(tmp_path / f"{number}.dat") for number in range(files)]
    found = perfetto.export(flyrec, tmp_path, *paths, stacks=STACKS, leaves=LEAVES,
                            times="select min(ts), max(ts) from perf_sample")
    assert Counter(map(tuple, found["stacks"])) == {stack: files * n for stack, n in {
        (10, 10, 0, "user", "main;walk;walk;walk;leaf"): 50,
        (10, 10, 0, "user", "main;walk;walk"): 15,
        (11, 10, 0, "user", f"[cut];{TEMPLATE}"): 10,
        (10, 10, 0, "kernel", "main;read;ksys_read;leaf"): 5,
        (20, 20, 0, "user", "main;spin"): 20,
        (20, 20, 0, "user", "(unknown)"): 1,
        (0, 0, 1, "kernel", "do_idle;default_idle"): 7}.items()}
    assert sorted(found["leaves"]) == [["/kernel"], ["/user"]]
    assert found["times"] == [[10 ** 6, 2 * 10 ** 8]]
