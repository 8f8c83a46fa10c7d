# SPDX-License-Identifier: MIT
"""Many CPUs and much data, in few descriptors and flat memory."""
import os
import re
import subprocess
import tempfile

import pytest

from harness.events import SECOND, spread_ticks, ticks, trace_of_ticks
from harness.programs import Program, measured

MIB = 1 << 20
GIB = 1 << 30
FLAT_MEMORY = 100 * MIB


@pytest.mark.parametrize("layout", [{"version": 6}, {}, {"gaps": True}], ids=str)
def test_512_cpus_and_two_instances_in_1024_descriptors(flyrec, stock, tmp_path, layout):
    trace = trace_of_ticks(**layout)
    buffers = [trace.top, trace.add_instance("a"), trace.add_instance("b")]
    expected = spread_ticks(trace, 3 * 512 * 2, range(512), buffers)
    path = trace.write(tmp_path / "trace.dat")
    report = Program("prlimit")("--nofile=1024", flyrec.path, "report", "-t", path).stdout
    assert report.startswith("cpus=512\n") and ticks(report) == expected
    assert ticks(stock("report", "-t", path).stdout) == expected


def test_512_busy_cpus_that_compress_well(fast_flyrec, tmp_path):
    """A small file may still need a whole chunk for each CPU."""
    trace = trace_of_ticks(chunk_pages=16)
    expected = spread_ticks(trace, 512, range(512))
    for cpu in trace.top.cpus.values():
        cpu.raw_pages(bytes(15 * 4096))
    report, memory = measured(fast_flyrec, "report", "-t", trace.write(tmp_path / "trace.dat"))
    assert ticks(report) == expected and memory < FLAT_MEMORY


def test_the_time_index_is_not_read_again_for_each_cpu(fast_flyrec, tmp_path):
    trace = trace_of_ticks(aligned=False)
    expected = spread_ticks(trace, 1024, range(512))
    indexed = tmp_path / "indexed.dat"
    fast_flyrec("convert", "-i", trace.write(tmp_path / "trace.dat"), "-o", indexed)
    assert indexed.read_bytes().endswith(b"flyindex")
    # A process's counts include those of the children that it has waited for.
    output = Program("sh")("-c", '"$@" && cat /proc/$$/io', "sh", fast_flyrec.path, "report", "-t",
                           "--from", f"{expected[600].ts}ns", indexed).stdout
    assert ticks(output) == expected[600:]
    assert int(re.search(r"syscr: (\d+)", output)[1]) < 512 * 30


def test_cpu_numbers_with_holes(flyrec, stock, tmp_path):
    trace = trace_of_ticks()
    expected = spread_ticks(trace, 9, [1000, 2, 511])
    path = trace.write(tmp_path / "trace.dat")
    for program in flyrec, stock:
        assert ticks(program("report", "-t", path).stdout) == expected


@pytest.mark.parametrize("layout, flags, expected", [
    ({"version": 6}, [], [1, 2, 3, 4, 5]),
    ({}, [], [1, 2, 3, 4, 5]),
    ({"compression": "none"}, ["--cpu", "1"], [2, 5]),
], ids=["v6", "zstd", "none"])
def test_more_than_4_gib(fast_flyrec, tmp_path, layout, flags, expected):
    """Blank pages fill CPU 0 between its events, so that CPU 1 too lies past 4 GiB."""
    trace = trace_of_ticks(**layout, page_size=65536)
    first = trace.top.cpu(0).event(SECOND, trace.tick(n=1))
    first.raw_pages(bytes(MIB), times=2100).event(3 * SECOND, trace.tick(n=3))
    first.raw_pages(bytes(MIB), times=2100).event(4 * SECOND, trace.tick(n=4))
    trace.top.cpu(1).event(2 * SECOND, trace.tick(n=2)).event(5 * SECOND, trace.tick(n=5))
    path = trace.write(tmp_path / "trace.dat")
    try:
        assert trace.compression == "zstd" or os.path.getsize(path) > 4 * GIB
        report, memory = measured(fast_flyrec, "report", "-t", *flags, path)
    finally:
        path.unlink()
    assert [one.n for one in ticks(report)] == expected
    assert memory < FLAT_MEMORY


def test_memory_does_not_grow_with_the_number_of_events(fast_flyrec, tmp_path):
    trace = trace_of_ticks()
    model = trace_of_ticks().top.cpu(0)
    for _ in range(2000):
        model.event(SECOND, trace.tick(n=1))
    model.close_page()
    cpu = trace.top.cpu(0).raw_pages(b"".join(pages for pages, _ in model.runs), times=5000)
    cpu.event(2 * SECOND, trace.tick(n=2))
    path = trace.write(tmp_path / "trace.dat")
    with tempfile.NamedTemporaryFile("r") as peak:
        lines = subprocess.check_output(
            ["sh", "-c", '"$@" | wc -l', "sh", "time", "-f", "%M", "-o", peak.name,
             fast_flyrec.path, "report", path], timeout=300)
        assert int(lines) == 1 + 10_000_000 + 1
        assert int(peak.read()) * 1024 < FLAT_MEMORY
