# SPDX-License-Identifier: MIT
"""Reading and writing traces through libflyrec."""
import ctypes
import errno
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.kernel import Kernel
from harness.library import Library, build_sanitized_example
from harness.programs import ROOT
from harness.samples import MACHINES, lines, names, numbers, rich, ticking
from harness.tracegen import UNCOUNTED, Id, Trace

SAMPLE = ROOT / "Documentation/sample.dat"
NANOSECONDS, BODY = 1, 2
HIDE = 1


@pytest.fixture(scope="module")
def lib():
    return Library()


def example_fixture(part):
    @pytest.fixture(scope="module")
    def example(tmp_path_factory):
        return build_sanitized_example(f"libflyrec-{part}.3.txt", tmp_path_factory.mktemp(part))
    return example


report_example, fields_example, copy_example = map(example_fixture, ("reader", "event", "writer"))


@contextmanager
def refused(code, message):
    with pytest.raises(OSError, match=message) as failure:
        yield
    assert failure.value.errno == code


def saved(trace, path):
    trace.write(path)
    return path


def words(text):
    """Its lines less `cpus=` and the labels, which a report puts before a loss, not its event."""
    return [" ".join(re.sub(r"^ *(\S+\.dat|io|mem): ", "", line).split())
            for line in text.splitlines() if "cpus=" not in line]


def test_the_readers_example_prints_as_report_does(report_example, fast_flyrec, tmp_path):
    assert (report_example(SAMPLE).stdout
            == fast_flyrec("report", SAMPLE).stdout.split("\n", 1)[1])
    a, b = (saved(rich(600, **MACHINES[n]), tmp_path / f"{n}.dat") for n in (0, 2))
    merged = words(report_example(a, b).stdout)
    assert merged == words(fast_flyrec("report", a, b).stdout) and len(merged) == 1206
    late = words(report_example("-F", "tick: n > 510", "-s", 3_025_000_001, a).stdout)
    expected = fast_flyrec("report", "-F", "tick: n > 510", "--from", "3.025000001", a)
    assert [line for line in late if "DROPPED" not in line] == words(expected.stdout) != []


def test_the_function_tracers_lines(report_example, fast_flyrec, shared):
    for name in "function", "stacks":
        path = shared / f"traces/kinds/{name}.dat"
        assert report_example(path).stdout == fast_flyrec("report", path).stdout.split("\n", 1)[1]


def test_a_loss_that_an_event_tells_of_is_counted_and_carried_over_once(lib, tmp_path):
    trace = Trace()
    told = trace.add_format("flyrec", "flyrec_lost", ["u64 count"], '""')
    trace.top.cpu(0).event(10, told(count=7))
    trace.top.cpu(0).event(20, trace.add_format("test", "tick", [], '""')())
    path = saved(trace, tmp_path / "a.dat")

    def losses(path, wanted=None):
        reader, found = lib.reader_open(path), []
        if wanted:
            lib.reader_add_filter(reader, wanted, 0)
        while event := lib.reader_next(reader):
            found.append(lib.event_lost(event))
        assert (lib.reader_losses(reader), lib.reader_lost(reader)) == (1, 7)
        lib.reader_close(reader)
        return found

    assert losses(path) == [7, 0] and losses(path, "tick") == [7]
    for first, expected in (lib.writer_copy, [7, 0]), (lib.writer_skip, [7]):
        reader = lib.reader_open(path)
        writer = lib.writer_create_from(tmp_path / "b.dat", reader, 0)
        for take in first, lib.writer_copy:
            take(writer, lib.reader_next(reader))
        lib.writer_finish(writer)
        lib.writer_close(writer)
        lib.reader_close(reader)
        assert losses(tmp_path / "b.dat") == expected


@pytest.mark.parametrize("wanted", ["tick", "tick: n == 0"])
def test_losses_that_no_event_follows_are_counted_and_carried_over(lib, tmp_path, wanted):
    trace, tick = ticking()
    trace.top.cpu(0).event(10, tick(0))
    trace.top.cpu(0).new_page(20, lost=5).event(20, tick(1))
    cpu = trace.add_instance("io").cpu(1)
    cpu.event(30, tick(0))
    cpu.new_page(40, lost=7)

    def read_to_end(reader, take):
        for event in lib.events(reader):
            take(event)
        assert not lib.reader_next(reader)
        assert (lib.reader_losses(reader), lib.reader_lost(reader)) == (2, 12)
        lib.reader_close(reader)

    reader = lib.reader_open(saved(trace, tmp_path / "a.dat"))
    lib.reader_add_filter(reader, wanted, 0)
    writer = lib.writer_create_from(tmp_path / "b.dat", reader, 0)
    read_to_end(reader, lambda event: lib.writer_copy(writer, event))
    lib.writer_finish(writer)
    lib.writer_close(writer)
    read_to_end(lib.reader_open(tmp_path / "b.dat"), lib.event_lost)


def test_a_damaged_file_gives_what_it_can_and_then_fails(lib, tmp_path):
    path = saved(rich(version=6), tmp_path / "cut.dat")
    path.write_bytes(path.read_bytes()[:-6000])
    reader, count = lib.reader_open(path), 0
    with refused(errno.EBADMSG, "cut short or damaged"):
        for _ in lib.events(reader):
            count += 1
    assert 1300 < count < 1500 and b"cut.dat" in lib.reader_warnings(reader)
    lib.reader_close(reader)
    with refused(errno.ENOENT, "nothing.dat"):
        lib.reader_open(tmp_path / "nothing.dat")


def test_seeks_filters_and_losses(lib, tmp_path):
    trace, tick = ticking()
    cpu = trace.add_instance("io").cpu(1)
    for n in range(10):
        cpu.new_page(1000 * n, lost={2: 5, 3: 6, 7: UNCOUNTED}.get(n, 0))
        cpu.event(1000 * n, tick(n))
    reader = lib.reader_open(saved(trace, tmp_path / "trace.dat"))

    def rest():
        return [(lib.event_int(e, "n"), lib.event_lost(e)) for e in lib.events(reader)]

    event = lib.reader_next(reader)
    with refused(errno.EINVAL, "seek before"):
        lib.reader_add_filter(reader, "tick", 0)
    lib.reader_seek(reader, 6001)
    with refused(errno.EINVAL, "no longer at an event"):
        lib.event_int(event, "n")
    assert rest() == [(7, -1), (8, 0), (9, 0)] and rest() == []
    lib.reader_seek(reader, 0)
    with refused(errno.EINVAL, "tock"):
        lib.reader_add_filter(reader, "tock", 0)
    lib.reader_add_filter(reader, "tick: n == 2 || n == 3 || n > 5", HIDE)
    assert rest() == [(0, 0), (1, 0), (4, 11), (5, 0)]
    assert (lib.reader_losses(reader), lib.reader_lost(reader)) == (3, 11)
    lib.reader_seek(reader, 4000)
    event = lib.reader_next(reader)
    assert [getattr(lib, f"event_{what}")(event) for what in (
        "time", "cpu", "pid", "comm", "system", "name", "instance", "file")] == [
            4000, 1, 7, b"worker", b"test", b"tick", b"io", 0]
    assert lib.event_text(event, BODY) == b"n=4 at=known_symbol"
    assert b" 0.000004000: tick:" in lib.event_text(event, NANOSECONDS)
    assert b" 0.000004: tick:" in lib.event_text(event, 0)
    lib.reader_close(reader)


def test_seeks_and_writers_do_not_use_up_the_files_share_of_memory(lib, tmp_path):
    trace, tick = ticking()
    trace.symbols.update({0x10000 + n: "a_long_name_" * 20 for n in range(4000)})
    for n in range(8000):
        trace.top.cpu(n % 8).event(n, tick(n, bytes(100)))
    path = saved(trace, tmp_path / "trace.dat")
    reader = lib.reader_open(path)
    for n in range(1000):
        lib.reader_seek(reader, n)
        assert lib.event_int(lib.reader_next(reader), "n") == n
    for _ in range(200):
        lib.writer_close(lib.writer_create_from(tmp_path / "copy.dat", reader, 0))
    lib.reader_close(reader)


@pytest.mark.parametrize("machine", MACHINES[::2], ids=["native", "big-endian-32"])
def test_typed_fields(machine, lib, fields_example, tmp_path):
    trace = Trace(**machine)
    trace.tasks[7] = "worker"
    trace.symbols.update({0x1000: "known_symbol", 0x2000: "next_symbol"})
    trace.strings[0x3000] = "pointed at"
    kind = trace.add_format(
        "test", "all", ["short less", "u64 huge", "void * at", "char tag[4]", "const char * why",
                        "__data_loc char[] path", "s16 steps[2]", "__data_loc u32[] ids"],
        '"%s", REC->why')
    trace.top.cpu(0).event(5, kind(pid=7, less=-2, huge=2 ** 64 - 1, at=0x1004, tag=b"full",
                                   why=0x3000, path="/a b", steps=[-1, 2], ids=[3, 4, 5]))
    path = saved(trace, tmp_path / "trace.dat")
    assert fields_example(path).stdout.rstrip("\n").split("\t") == [
        "5", "worker", "test:all", "less=-2", f"huge={2 ** 64 - 1}", "at=4100", "tag=full",
        "why=pointed at", "path=/a b", "steps=?", "ids=3,4,5"]

    reader = lib.reader_open(path)
    event = lib.reader_next(reader)
    steps, count = lib.event_int_array(event, "steps")
    assert steps[:count] == [-1, 2]
    assert ctypes.string_at(*lib.event_bytes(event, "path")) == b"/a b\0"
    assert lib.event_symbol(event, lib.event_uint(event, "at")) == b"known_symbol"
    assert (lib.event_int(event, "common_pid"), lib.event_type(event, "none")) == (7, 0)
    for call, argument, code, message in [
            (lib.event_int, "huge", errno.ERANGE, f"holds {2 ** 64 - 1}"),
            (lib.event_uint, "less", errno.ERANGE, "holds -2"),
            (lib.event_uint_array, "steps", errno.ERANGE, "holds -1"),
            (lib.event_int, "path", errno.EINVAL, "is a string, not a number"),
            (lib.event_string, "paht", errno.ENOENT, "did you mean path"),
            (lib.event_symbol, 1, errno.ENOENT, "no symbol"),
            (lib.event_text, 0x80, errno.EINVAL, "no flag")]:
        with refused(code, message):
            call(event, argument)
    lib.reader_close(reader)


def test_readers_on_several_threads_are_independent(lib):
    def texts(_):
        reader = lib.reader_open(SAMPLE)
        found = [lib.event_text(event, 0) for event in lib.events(reader)]
        lib.reader_close(reader)
        return found

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(texts, range(3))) == [texts(None)] * 3


@pytest.mark.parametrize("machine", MACHINES[:3], ids=["7", "6", "big-endian-32"])
def test_the_writers_example_copies_and_adds(machine, copy_example, stock, fast_flyrec, tmp_path):
    source, copy = saved(rich(6000, **machine), tmp_path / "in.dat"), tmp_path / "out.dat"
    copy_example(source, copy, 7)
    ours = fast_flyrec("report", "-t", copy)
    assert ([line for line in lines(ours) if "milestone" not in line]
            == lines(fast_flyrec("report", "-t", source)))
    theirs = stock("report", "-t", "-i", copy)
    assert numbers(theirs) == numbers(ours) and len(numbers(ours)) == 6000
    times = [re.findall(r" (\d+\.\d{9}): ", report.stdout) for report in (ours, theirs)]
    assert times[0] == times[1]
    assert re.findall(r"notes: +worker-7 .* milestone: +count=(\d+) last=tick", theirs.stdout) == [
        str(n) for n in range(100, 6001, 100)]
    assert names(tmp_path) == ["in.dat", "out.dat"]


def test_copies_keep_names_and_the_losses_of_skipped_events(lib, stock, tmp_path):
    trace, tick = ticking()
    wakeup = trace.add_format("sched", "sched_wakeup", ["char comm[16]", "pid_t pid", "int prio"],
                              '""')
    cpu = trace.top.cpu(0)
    cpu.new_page(1000, lost=9)
    cpu.event(1000, wakeup(7, pid=8, comm="learnt"))
    cpu.event(2000, tick(1)[:4] + trace.uint(4, 8) + tick(1)[8:])
    path = saved(trace, tmp_path / "trace.dat")
    reader = lib.reader_open(path)
    lib.reader_add_file(reader, SAMPLE)
    writer = lib.writer_create_from(path, reader, 0)
    lib.writer_skip(writer, lib.reader_next(reader))
    lib.writer_copy(writer, lib.reader_next(reader))
    with refused(errno.EINVAL, "lacks the formats and symbols of .*sample.dat"):
        lib.writer_copy(writer, lib.reader_next(reader))
    with refused(errno.EINVAL, "no file 2"):
        lib.writer_create_from(path, reader, 2)
    lib.reader_close(reader)
    lib.writer_finish(writer)
    lib.writer_close(writer)
    assert lines(stock("report", "-i", path)) == [
        "CPU:0 [9 EVENTS DROPPED]", "learnt-8 [000] 0.000002: tick: n=1 at=known_symbol"]


def test_a_file_that_was_overwritten_is_another_file(lib, tmp_path):
    path = saved(rich(10), tmp_path / "in.dat")
    first, same = lib.reader_open(path), lib.reader_open(path)
    writer = lib.writer_create_from(tmp_path / "out.dat", first, 0)
    lib.writer_copy(writer, lib.reader_next(same))
    path.write_bytes(SAMPLE.read_bytes())
    other = lib.reader_open(path)
    with refused(errno.EINVAL, "lacks the formats"):
        lib.writer_copy(writer, lib.reader_next(other))
    lib.writer_close(writer)
    for reader in first, same, other:
        lib.reader_close(reader)


def test_stock_reads_events_of_ones_own(lib, stock, flyrec, tmp_path):
    path = tmp_path / "own.dat"
    writer = lib.writer_create(path)
    bare = lib.writer_define(writer, "app", "bare", "")
    draft = lib.writer_define(writer, "app", "all", "u8 a, s8 b; u16 c,s16 d,\n string path, u32 e,"
                              " s32 f, u64 g, s64 h, bytes sum,")
    ends = dict(zip("abcdefgh", (end for bits in (8, 16, 32, 64)
                                 for end in (2 ** bits - 1, -2 ** (bits - 1)))))
    lib.draft_write(draft, 10 ** 9, 3, 42)
    for name, end in ends.items():
        setter = lib.draft_set_int if end < 0 else lib.draft_set_uint
        setter(draft, name, end)
        with refused(errno.ERANGE, "does not fit"):
            if name in "gh":
                (lib.draft_set_int if end > 0 else lib.draft_set_uint)(draft, name, -1)
            setter(draft, name, end + (1 if end > 0 else -1))
    lib.draft_set_bytes(draft, "sum", b"\0\xff", 2)
    lib.draft_set_string(draft, "path", "x" * 3990)
    for call, args, code, message in [
            (lib.draft_write, (draft, 10 ** 9, 3, 42), errno.E2BIG, "4000 bytes"),
            (lib.draft_write, (bare, 5, 3, 42), errno.EINVAL, "in order"),
            (lib.draft_write, (bare, 5, 8192, 42), errno.E2BIG, "no CPU 8192"),
            (lib.draft_set_int, (draft, "path", 1), errno.EINVAL, "type string"),
            (lib.draft_set_int, (draft, "z", 1), errno.ENOENT, "no field 'z'"),
            (lib.writer_name_task, (writer, 1, "a\n2 b"), errno.EINVAL, "one line"),
            (lib.writer_define, (writer, "app", "all", ""), errno.EEXIST, "app:all"),
            (lib.writer_define, (writer, "app", "a b", ""), errno.EINVAL, "identifier"),
            (lib.writer_define, (writer, "app", "x", "int n"), errno.EINVAL, "no type 'int'"),
            (lib.writer_define, (writer, "app", "x", "u8 n u8 m"), errno.EINVAL, "field 1 is"),
            (lib.writer_define, (writer, "app", "x", "u8 n, u8 n"), errno.EINVAL, "taken")]:
        with refused(code, message):
            call(*args)
    lib.draft_set_string(draft, "path", "x" * 3900)
    lib.draft_write(draft, 3 * 10 ** 9, 3, 42)
    lib.draft_write(bare, 2 * 10 ** 9, 0, 0)
    lib.writer_name_task(writer, 42, "my app")
    assert not path.exists()
    lib.writer_finish(writer)
    with refused(errno.EINVAL, "finished"):
        lib.draft_write(bare, 4 * 10 ** 9, 0, 0)
    lib.writer_close(writer)
    expected = [
        "my app-42 [003] 1.000000: all: a=0 b=0 c=0 d=0 path= e=0 f=0 g=0 h=0 sum=",
        "<idle>-0 [000] 2.000000: bare:",
        "my app-42 [003] 3.000000: all: a={a} b={b} c={c} d={d} path={path} e={e} f={f} g={g} "
        "h={h} sum=00ff".format(path="x" * 3900, **ends)]
    assert lines(stock("report", "-i", path)) == expected
    assert [line.replace("..... ", "") for line in lines(flyrec("report", path))] == expected


def test_a_writer_that_fails_or_is_abandoned_costs_no_older_file(lib, stock, tmp_path):
    path = tmp_path / "trace.dat"
    empty = lib.writer_create(path)
    lib.writer_finish(empty)
    lib.writer_close(empty)
    assert stock("report", "-i", path).stdout == "cpus=1\n"
    older, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    writer = lib.writer_create(path)
    draft = lib.writer_define(writer, "app", "text", "string text")
    lib.draft_set_string(draft, "text", "x" * 3000)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with refused(errno.EFBIG, "trace.dat"):
            for time in range(100):
                lib.draft_write(draft, time, 0, 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with refused(errno.EFBIG, "trace.dat"):
        lib.writer_finish(writer)
    lib.writer_close(writer)
    assert names(tmp_path) == ["trace.dat"] and path.read_bytes() == older


def test_a_cut_recording_says_so_and_so_does_its_copy(lib, tmp_path):
    trace = rich(10)
    trace.add_option(0xf105, "the disk is full")
    reader = lib.reader_open(trace.write(tmp_path / "cut.dat"))
    assert b"the disk is full" in lib.reader_warnings(reader)
    writer = lib.writer_create_from(tmp_path / "copy.dat", reader, 0)
    lib.writer_finish(writer)
    lib.writer_close(writer)
    lib.reader_close(reader)
    assert (tmp_path / "copy.dat").stat().st_mode & 0o777 == 0o600
    reader = lib.reader_open(tmp_path / "copy.dat")
    assert b"the disk is full" in lib.reader_warnings(reader)
    lib.reader_close(reader)


def test_a_copy_keeps_the_tasks_of_a_reused_pid_at_their_corrected_times(lib, flyrec, tmp_path):
    trace = Kernel()
    trace.add({100: trace.other(2), 300: trace.other(2)})
    trace.add_option(Id.OFFSET, "5000")
    trace.add_option(0xf10b, b"2 200 2 earlier\n")
    reader = lib.reader_open(trace.write(tmp_path / "in.dat"))
    writer = lib.writer_create_from(tmp_path / "copy.dat", reader, 0)
    names_read = []
    for event in lib.events(reader):
        names_read.append(lib.event_comm(event))
        lib.writer_copy(writer, event)
    lib.writer_finish(writer)
    lib.writer_close(writer)
    lib.reader_close(reader)
    assert names_read == [b"earlier", b"two"]
    assert re.findall(r"(\w+)-2 ", flyrec("report", tmp_path / "copy.dat").stdout) == [
        "earlier", "two"]
