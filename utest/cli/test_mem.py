# SPDX-License-Identifier: MIT
"""mem. The recording is from a guest, and the .txt beside it is trace-cmd 3.4's output."""
import random

import pytest

from harness.events import trace_of_kernel, write_in_order
from harness.programs import ROOT

TRACES = ROOT / "utest/traces/counts"
FIRST, SECOND = 0x1010, 0x2010


def rows(text):
    return {name: list(map(int, numbers))
            for name, *numbers in map(str.split, text.splitlines()[2:])}


def slab_trace(**layout):
    trace = trace_of_kernel(**layout)
    allocs = [trace.add_format("kmem", name, ["unsigned long call_site", "const void * ptr",
                                              "size_t bytes_req", "size_t bytes_alloc"], '""')
              for name in ("kmalloc", "kmalloc_node", "kmem_cache_alloc", "kmem_cache_alloc_node")]
    frees = [trace.add_format("kmem", name, ["unsigned long call_site", "const void * ptr"], '""')
             for name in ("kfree", "kmem_cache_free")]
    trace.alloc = lambda site, ptr, requested, allocated, pid=1: allocs[ptr // 64 % 4](
        pid, call_site=site, ptr=ptr, bytes_req=requested, bytes_alloc=allocated)
    trace.free = lambda ptr, pid=1: frees[ptr // 64 % 2](pid, ptr=ptr)
    return trace


def test_the_table_is_trace_cmds_but_for_the_peak_of_waste(flyrec):
    result = flyrec("mem", TRACES / "kmem.dat")
    ours, theirs = result.stdout.splitlines(), (TRACES / "kmem.mem.txt").read_text().splitlines()
    assert ours[:2] == theirs[:2] and result.stderr == ""
    assert (sorted(line.rpartition("\t")[0] for line in ours) ==
            sorted(line.rpartition("\t")[0] for line in theirs))
    # trace-cmd's is MaxAlloc less MaxReq, which need not be of one moment.
    assert {line.split()[0]: line.split()[-1] for line in set(ours) - set(theirs)} == {
        "p9_fcall_init": "40", "tomoyo_encode2": "10", "load_elf_binary": "8"}
    waste = [row[0] for row in rows(result.stdout).values()]
    assert waste == sorted(waste, reverse=True)


@pytest.mark.parametrize("seed", range(3))
def test_random_allocations(flyrec, tmp_path, seed):
    rng = random.Random(seed)
    trace = slab_trace(big_endian=seed == 1, long_size=4 if seed == 2 else 8)
    sites = {0x1010: "first", 0x1020: "first", 0x2010: "second", 0x10: "0x10"}
    expected = {name: [0] * 8 for name in sites.values()}
    events, live = [], {}
    for _ in range(2000):
        ptr = 64 * rng.randrange(1, 60)
        live.pop(ptr, None)
        if rng.random() < 0.4:
            events.append(trace.free(ptr))
        else:
            site, requested = rng.choice(list(sites)), rng.randrange(1, 64)
            live[ptr] = sites[site], 64, requested
            events.append(trace.alloc(site, ptr, requested, 64))
            expected[sites[site]][3] += 64
            expected[sites[site]][4] += requested
        for name, row in expected.items():
            now = [sum(one[i] for one in live.values() if one[0] == name) for i in (1, 2)]
            row[:3] = now[0] - now[1], *now
            row[5:] = map(max, row[5:], [*now, row[0]])
    assert rows(flyrec("mem", write_in_order(trace, events, tmp_path / "a")).stdout) == expected


def test_a_failed_allocation_takes_no_memory(flyrec, tmp_path):
    trace = slab_trace()
    events = [trace.alloc(FIRST, 0, 9, 16), trace.alloc(SECOND, 64, 9, 16), trace.free(0)]
    assert rows(flyrec("mem", write_in_order(trace, events, tmp_path / "a")).stdout) == {
        "second": [7, 16, 9, 16, 9, 16, 9, 7]}


def test_filters_choose_allocations_and_hide_no_free(flyrec, tmp_path):
    trace = slab_trace()
    trace.top.cpu(0).event(1, trace.alloc(FIRST, 64, 9, 16))
    trace.top.cpu(1).event(2, trace.free(64, pid=2))
    trace.top.cpu(1).event(3, trace.alloc(SECOND, 128, 9, 16, pid=2))
    path = trace.write(tmp_path / "a")
    for options in (["--cpu", "0"], ["-F", ".*: common_pid == 1"]):
        assert rows(flyrec("mem", *options, path).stdout) == {"first": [0, 0, 0, 16, 9, 16, 9, 7]}


def test_an_allocation_in_two_instances_counts_once(flyrec, tmp_path):
    trace = slab_trace()
    for ts, buffer in enumerate([trace.top, trace.add_instance("other")]):
        buffer.cpu(0).event(ts, trace.alloc(FIRST, 64, 9, 16))
    result = flyrec("mem", trace.write(tmp_path / "a"))
    assert rows(result.stdout) == {"first": [7, 16, 9, 16, 9, 16, 9, 7]}
    assert "no free was read, so all memory counts as unfreed" in result.stderr


def test_a_loss_is_told(flyrec, tmp_path):
    trace = slab_trace()
    trace.top.cpu(0).event(1, trace.alloc(FIRST, 64, 9, 16))
    trace.top.cpu(0).new_page(10, lost=3)
    trace.top.cpu(0).event(10, trace.free(128))
    assert ("NOT WHOLE. 3 events were lost, in 1 gap. The totals may be too low, and freed memory"
            in flyrec("mem", trace.write(tmp_path / "a")).stderr)


def test_a_trace_of_other_events_gives_the_headings_and_what_to_record(flyrec):
    result = flyrec("mem", TRACES / "function.dat")
    assert len(result.stdout.splitlines()) == 2 and "-e kmalloc -e kfree" in result.stderr
