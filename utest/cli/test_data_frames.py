# SPDX-License-Identifier: MIT
"""flyrec.open(): its tables in conda-forge's data tools, its errors, its threads, and pip."""
import json
import re
import shutil
import sysconfig
import textwrap

import pytest

from harness.programs import BUILD, ROOT, Program
from harness.tracegen import Trace

DEBIAN = Program("/usr/bin/python3")
SAMPLE = ROOT / "Documentation/sample.dat"
# More than one batch, and more than the scan reads ahead.
TICKS = 400_000
PRELUDE = f"""
import contextlib, os, re, sys, warnings, flyrec
TICKS = {TICKS}
warnings.simplefilter("error", flyrec.TraceWarning)

@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"no {{kind}} of {{pattern}}")

@contextlib.contextmanager
def warns(pattern):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", flyrec.TraceWarning)
        yield said
    assert any(re.search(pattern, str(one.message)) for one in said), list(map(str, said))
"""
TOOLS = """
import duckdb, pandas, polars, pyarrow
def in_duckdb(rows):
    return duckdb.connect().sql("select * from rows").to_arrow_table()
READERS = [pyarrow.table, polars.DataFrame, pandas.DataFrame.from_arrow, in_duckdb]
"""

# One worker takes them all, since they share what they build.
pytestmark = pytest.mark.xdist_group("frames")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """ticks.dat; kinds.dat and other.dat; and lost.dat, cut.dat and damaged.dat."""
    folder = tmp_path_factory.mktemp("frames")
    shutil.copy(SAMPLE, folder / "trace.dat")

    def ticks(count, lost=0):
        trace = Trace(chunk_pages=1 if count < TICKS else 10)
        tick = trace.add_format("test", "tick", ["u64 n"], '"%llu", REC->n')
        head = {pid: tick(pid)[:8] for pid in (1, 2, 3)}
        trace.tasks.update({1: "one", 2: "two", 3: "three"})
        for n in range(count):
            if lost and n == count // 2:
                trace.top.cpu(n % 2).new_page(1000 + n, lost)
            trace.top.cpu(n % 2).event(1000 + n, head[1 + n % 3] + n.to_bytes(8, "little"))
        return trace

    ticks(TICKS).write(folder / "ticks.dat")
    ticks(2000, lost=7).write(folder / "lost.dat")
    small = ticks(2000)
    whole = small.write(folder / "cut.dat").read_bytes()
    chunk = small.marks["", 1][1]
    (folder / "cut.dat").write_bytes(whole[:chunk + 20])
    (folder / "damaged.dat").write_bytes(whole[:chunk + 8] + b"junk" + whole[chunk + 12:])

    kinds = Trace(big_endian=True)
    kind = kinds.add_format("test", "kinds", ["short small", "s64 wide", "u64 huge", "char text[8]",
                                              "__data_loc int[] list"], '""')
    kinds.add_format("test", "never", ["int n"], '""')
    kinds.tasks[5] = "five"
    kinds.top.cpu(0).event(
        10, kind(5, small=-2, wide=-2**63, huge=2**64 - 1, text="é", list=[1, -1]))
    kinds.top.cpu(0).event(30, kind(5, text=b"\xff\0", list=[]))
    kinds.write(folder / "kinds.dat")
    other = Trace()
    other.top.cpu(0).event(20, other.add_format("test", "kinds", ["short small"], '""')(0, small=9))
    other.write(folder / "other.dat")
    return folder


def runner(python, site, folder, **env):
    def run(code, prelude=PRELUDE):
        result = python("-B", "-c", prelude + textwrap.dedent(code), cwd=folder,
                        env={"PYTHONPATH": str(site), **env})
        assert not result.stderr
        return result.stdout
    return run


def make_site(site, *patterns):
    """build/python itself will not do, since its sitecustomize starts a recording."""
    for path in ROOT / "lib/python/flyrec", *(p for one in patterns for p in BUILD.glob(one)):
        (site / path.name).symlink_to(path)
    return site


def with_reader(python, folder, site):
    Program("make")("-s", "-C", ROOT, f"PYTHON={python.path}", "WERROR=yes", "python-reader")
    return runner(python, make_site(site, "python/_flyrec*.so"), folder)


@pytest.fixture(scope="module")
def tools(data_python, folder, tmp_path_factory):
    """Runs code beside polars, pandas, pyarrow and DuckDB."""
    run = with_reader(data_python, folder, tmp_path_factory.mktemp("site"))
    return lambda code, prelude=PRELUDE + TOOLS: run(code, prelude)


@pytest.fixture(scope="module")
def consumer(folder):
    """Code that defines total(table), which keeps the GIL while a thread of C's reads it."""
    Program("cc")("-shared", "-fPIC", "-I", ROOT / "lib", ROOT / "utest/preload/arrow-consumer.c",
                  "-o", folder / "consumer.so")
    return textwrap.dedent("""
        import ctypes
        from ctypes import c_char_p, c_int64, c_void_p, py_object, PYFUNCTYPE
        pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer",
                                                             ctypes.pythonapi))
        add_up = PYFUNCTYPE(c_int64, c_void_p)(("sum_on_another_thread",
                                                ctypes.PyDLL("./consumer.so")))
        def drain(capsule):
            result = add_up(pointer(capsule, b"arrow_array_stream"))
            # Before 3.12, Python notices another thread's warning when it next takes the GIL.
            os.stat(".")
            return result
        def total(table):
            return drain(table.__arrow_c_stream__())
    """)


@pytest.fixture(scope="module")
def sanitized(folder, consumer, tmp_path_factory):
    """Runs code in Debian's Python, with the reader under ASan and UBSan."""
    site = make_site(tmp_path_factory.mktemp("site"), "python/_flyrec.*.so")
    flags = Program("make")("-s", "-C", ROOT, f"PYTHON={DEBIAN.path}", "source-flags").stdout
    Program("cc")(*flags.split(), "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all",
                  "-shared", "-fPIC", *(ROOT / "lib/python/reader").glob("*.c"),
                  BUILD / "sanitized/libflyrec.a", "-lz", "-lzstd", "-llzma",
                  "-Wl,--exclude-libs,ALL", "-o", site / "_flyrec_reader.so", cwd=ROOT)
    run = runner(DEBIAN, site, folder, ASAN_OPTIONS="detect_leaks=0", PYTHONMALLOC="malloc",
                 LD_PRELOAD=Program("cc")("-print-file-name=libasan.so").stdout.strip())
    return lambda code: run(code, PRELUDE + consumer)


def test_the_manuals_examples(tools):
    page = (ROOT / "Documentation/data-frames.md").read_text()
    said = tools("".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), "")
    assert re.search(r"'thread_state'.*next_comm.*dur: int64.*longest_wait.*[1-9]\d* wake-ups",
                     said, re.S)


def test_each_tool_gets_what_the_export_has(tools, flyrec):
    exported = [json.loads(line) for line in
                flyrec("export", "--format", "jsonl", "-i", SAMPLE, "-F", "sched_switch")
                .stdout.splitlines()]
    said = tools("""
        import json
        trace = flyrec.open("trace.dat")
        for name in trace.tables:
            table = trace.table(name)
            arrow = pyarrow.table(table)
            arrow.validate(full=True)
            assert arrow.schema == pyarrow.schema(table) and arrow.column_names == table.columns
            if arrow.num_rows or name == "loss":
                assert polars.DataFrame(table).to_dicts() == arrow.to_pylist(), name
                assert in_duckdb(table).to_pylist() == arrow.to_pylist(), name
                assert pandas.DataFrame.from_arrow(table).equals(arrow.to_pandas()), name
        switches = trace.table("sched_switch")
        print(json.dumps(duckdb.sql("select ts, cpu, next_comm from switches").fetchall()))
    """)
    assert exported and json.loads(said) == [
        [event["ts"], event["cpu"], event["fields"]["next_comm"]] for event in exported]


def test_types_nulls_and_choices(tools):
    tools(r"""
        names = ["huge", "small", "wide", "text", "list", "file"]
        kinds = flyrec.open("kinds.dat", "other.dat").table("KINDS", names)
        assert kinds.name == "kinds"
        assert list(map(str, pyarrow.schema(kinds).types)) == [
            "uint64", "int32", "int64", "string", "list<element: int32 not null>", "string"]
        rows = [(2**64 - 1, -2, -2**63, "é", [1, -1], "kinds.dat"),
                (None, 9, None, None, None, "other.dat"), (0, 0, 0, "\ufffd", [], "kinds.dat")]
        pyarrow.table(kinds).validate(full=True)
        assert polars.DataFrame(kinds).rows() == rows == duckdb.sql("from kinds").fetchall()
        for read in READERS:
            assert read(flyrec.open("kinds.dat").table("never")).shape == (0, 7)
        assert polars.DataFrame(flyrec.open("kinds.dat", align=True).table("kinds", "ts")).rows() \
            == [(0,), (20,)]

        ticks = flyrec.open("ticks.dat").table("tick", "n", start=1003, end=1021, cpus=1,
                                               pids=[1, 3])
        assert polars.DataFrame(ticks).rows() == [(3,), (5,), (9,), (11,), (15,), (17,)]
        assert pyarrow.table(ticks, pyarrow.schema({"n": pyarrow.int8()}))["n"].type == "int8"
        with raises(ValueError, "schema has 2 columns, and the table has 1"):
            pyarrow.table(ticks, pyarrow.schema({"n": "int8", "m": "int8"}))

        trace = flyrec.open("trace.dat")
        for name in "thread_state", "sched_switch":
            whole = polars.DataFrame(trace.table(name))
            middle, pid = whole["ts"].sort()[len(whole) // 2], whole["pid"].max()
            for choice, kept in (({"cpus": [0]}, whole["cpu"] == 0),
                                 ({"pids": pid}, whole["pid"] == pid),
                                 ({"start": middle}, whole["ts"] >= middle),
                                 ({"end": middle}, whole["ts"] < middle),
                                 ({"end": 0}, False), ({"pids": []}, False)):
                chosen = polars.DataFrame(trace.table(name, **choice))
                assert chosen.equals(whole.filter(kept)), (name, choice)
    """)


def test_no_tool_hides_a_loss_or_damage(tools):
    tools("""
        for read in READERS:
            with warns(r"^lost.dat: the trace is not whole: events were lost \\(7\\)") as said:
                assert len(read(flyrec.open("lost.dat").table("tick"))) == 2000
            assert len(said) == 1
            with raises(Exception, "TraceWarning|not whole"):
                read(flyrec.open("lost.dat").table("tick"))
            with warns("CPU 1"), raises(Exception, "damaged.dat is cut short or damaged.*allow_"):
                read(flyrec.open("damaged.dat").table("tick"))
            for path in "damaged.dat", "cut.dat":
                with warns("events may be missing"):
                    left = read(flyrec.open(path, allow_damage=True).table("tick"))
                assert 1000 < len(left) < 2000
    """)


def test_readers_side_by_side_and_half_way(tools):
    tools("""
        from concurrent.futures import ThreadPoolExecutor
        with flyrec.open("ticks.dat") as trace:
            ticks = trace.table("tick", "n")
        del trace
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda read: len(read(ticks)), READERS * 2)) == [TICKS] * 8
        joined = duckdb.sql("select count(*) from ticks a join ticks b on a.n = b.n + 1")
        assert joined.fetchall() == [(TICKS - 1,)]

        half = pyarrow.RecordBatchReader.from_stream(ticks)
        first = half.read_next_batch()
        warnings.simplefilter("ignore", DeprecationWarning)
        if not os.fork():
            with raises(Exception, "parent process"):
                half.read_next_batch()
            half.close()
            os._exit(sum(map(len, pyarrow.RecordBatchReader.from_stream(ticks))) != TICKS)
        assert os.wait()[1] == 0

        # From C to C, so that Python has no chance to run the handler before the read.
        import _thread, operator
        with raises(KeyboardInterrupt, ""):
            try:
                list(map(operator.call, [_thread.interrupt_main, half.read_all]))
            except Exception:
                print("pyarrow's own error must not be the end of Ctrl-C")
        with raises(Exception, "KeyboardInterrupt"):
            half.read_all()
        assert first["n"].to_pylist() == list(range(len(first)))

        left_at_exit = pyarrow.RecordBatchReader.from_stream(ticks)
        left_at_exit.read_next_batch()
    """)


def test_a_fork_while_another_thread_loads_symbols(tools, folder):
    trace = Trace()
    trace.symbols.update({0x1000 + 16 * n: f"function{n}" for n in range(200_000)})
    call = trace.add_format("test", "call", ["unsigned long ip"], '"%ps", REC->ip')
    trace.top.cpu(0).event(1000, call(1))
    trace.write(folder / "symbols.dat")
    tools("""
        import signal, threading
        warnings.simplefilter("ignore", DeprecationWarning)
        trace = flyrec.open("symbols.dat")
        loader = threading.Thread(target=trace.table, args=["call"])
        loader.start()
        while loader.is_alive():
            if not os.fork():
                signal.alarm(60)
                os._exit("ip" not in trace.table("call").columns)
            assert os.wait()[1] == 0
    """, PRELUDE)


def test_errors_are_those_that_python_has(sanitized):
    sanitized("""
        import pathlib
        for path in "trace.dat", b"trace.dat", pathlib.Path("trace.dat"), ["trace.dat"]:
            assert {"thread_state", "sched_switch"} < set(flyrec.open(path).tables)
        os.symlink("trace.dat", b"\\xff.dat")
        assert flyrec.open(os.fsdecode(b"\\xff.dat")).tables
        try:
            flyrec.open("trace.dat", "missing.dat")
        except FileNotFoundError as error:
            missing = error.filename
        assert missing == "missing.dat"
        for kind, pattern, paths in [
                (IsADirectoryError, "directory", ["."]), (ValueError, "at least one", []),
                (ValueError, "null byte", ["a\\0"]), (TypeError, "not int", [3]),
                (TypeError, "not BufferedReader", [open("trace.dat", "rb")]),
                (flyrec.TraceError, "consumer.so.* not a trace", ["consumer.so"])]:
            with raises(kind, pattern):
                flyrec.open(*paths)
        with warns("cut short") as said, raises(flyrec.TraceError, "cut.dat.*allow_damage=True"):
            flyrec.open("cut.dat")
        assert said[0].filename == "<string>"

        trace = flyrec.open("trace.dat")
        for kind, pattern, name, choice in [
                (KeyError, "did you mean .?sched_switch", "sched_swich", {}),
                (KeyError, "did you mean .?next_pid", "sched_switch", {"columns": ["nextpid"]}),
                (TypeError, "not int", 3, {}), (TypeError, "str", "slice", {"columns": [0]}),
                (ValueError, "twice", "slice", {"columns": ["ts", "TS"]}),
                (ValueError, "empty", "slice", {"columns": []}),
                (TypeError, "nanoseconds", "slice", {"start": 8.5}),
                (ValueError, "later", "slice", {"start": 2, "end": 1}),
                (TypeError, "cpus takes integers", "slice", {"cpus": "0-3"}),
                (ValueError, "cpus has -1", "slice", {"cpus": [-1]}),
                (ValueError, "no task", "slice", {"pids": [2**32 + 1]}),
                (ValueError, "by pid", "loss", {"pids": [1]})]:
            with raises(kind, pattern):
                trace.table(name, **choice)
        trace.close()
        with raises(ValueError, "closed"):
            trace.table("slice")
    """)


def test_a_stream_needs_neither_the_gil_nor_its_trace(sanitized):
    sanitized("""
        import errno, shutil
        descriptors = len(os.listdir("/proc/self/fd"))
        table = flyrec.open(shutil.copy("ticks.dat", "gone.dat")).table("tick", ["n", "comm"])
        os.remove("gone.dat")
        streams = [table.__arrow_c_stream__() for _ in range(3)]
        table.__arrow_c_schema__()
        del table
        assert drain(streams.pop()) == drain(streams.pop()) == sum(range(TICKS))
        del streams
        assert total(flyrec.open("kinds.dat", "other.dat").table("kinds")) == 60
        with warns("events were lost"):
            assert total(flyrec.open("lost.dat").table("tick", "n")) == sum(range(2000))
        with warns("CPU 1"):
            assert total(flyrec.open("damaged.dat").table("tick")) == -errno.EIO
        assert len(os.listdir("/proc/self/fd")) == descriptors
    """)


def test_a_packed_trace(sanitized):
    sanitized("""
        import gzip, lzma, pathlib
        plain, path = pathlib.Path("kinds.dat").read_bytes(), pathlib.Path("packed")
        for packed in gzip.compress(plain), lzma.compress(plain):
            path.write_bytes(packed)
            assert total(flyrec.open(path).table("kinds")) == 40
            path.write_bytes(packed[:len(packed) * 9 // 10])
            with warnings.catch_warnings(), raises(flyrec.TraceError, "^packed"):
                warnings.simplefilter("ignore")
                flyrec.open(path)
    """)


def test_annotating_does_not_load_the_reader(sanitized):
    sanitized("""
        flyrec.span("light")(int)()
        assert not {"flyrec.reader", "_flyrec_reader"} & set(sys.modules)
        from flyrec import *
        assert open.__module__ != "flyrec"
    """)


def test_a_free_threaded_python_keeps_the_gil_off(folder, consumer, tmp_path):
    python = BUILD / "conda/free-threaded/bin/python"
    if not python.exists():
        pytest.skip("no free-threaded Python: scripts/test installs it with micromamba")
    with_reader(Program(python), folder, tmp_path)(consumer + textwrap.dedent("""
        from concurrent.futures import ThreadPoolExecutor
        trace = flyrec.open("ticks.dat")
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda _: total(trace.table("tick", "n")), range(4))
        assert list(sums) == [sum(range(TICKS))] * 4 and not sys._is_gil_enabled()
    """))


def test_pip_installs_a_reader_that_needs_no_checkout(folder, consumer, tmp_path):
    checkout, site = tmp_path / "a checkout", tmp_path / "site"
    for part in "lib", "scripts":
        shutil.copytree(ROOT / part, checkout / part, ignore=shutil.ignore_patterns("build"))
    shutil.copy(ROOT / "Makefile", checkout)
    DEBIAN("-m", "pip", "install", "-q", "--no-build-isolation", "--no-index", "--target", site,
           checkout / "lib/python", env={"CFLAGS": "-O0"}, timeout=600)
    shutil.rmtree(checkout)
    runner(DEBIAN, site, folder)(
        consumer + 'assert total(flyrec.open("kinds.dat").table("kinds")) == 40')
    reader = site / f"_flyrec_reader{sysconfig.get_config_var('EXT_SUFFIX')}"
    assert not re.search("libflyrec|libtrace|libelf", Program("ldd")(reader).stdout)
    assert (site / "_flyrec_reader-stubs/__init__.pyi").exists()
