# SPDX-License-Identifier: MIT
"""`export --format parquet`, as DuckDB, pyarrow, polars and Spark read it."""
import collections
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess

import pytest

from harness.kernel import Kernel, in_disorder, with_hostile_names
from harness.programs import BUILD, ROOT, Program, measured
from harness.samples import names
from harness.tracegen import Trace

DERIVED = ["counter", "loss", "sample", "slice", "task", "thread_state"]
FIXED = ["ts", "cpu", "pid", "tgid", "comm", "instance", "file"]
GUIDE = ROOT / "Documentation/fleet.md"
MIXED = ROOT / "utest/traces/mixed.dat"
ROW_GROUP = 32768
MIB = 2 ** 20


@pytest.fixture
def export(flyrec, tmp_path):
    def run(*args, to="out", **keywords):
        return flyrec("export", "--format", "parquet", "-o", tmp_path / to, *args, **keywords)
    return run


@pytest.fixture
def read(data_python):
    """For each folder, its tables by name."""
    def run(*folders):
        return json.loads(data_python(ROOT / "utest/harness/read-parquet.py", *folders)
                          .stdout).values()
    return run


@pytest.fixture
def duckdb(data_python, tmp_path):
    def run(*queries):
        return json.loads(data_python(
            "-c", "import duckdb, json, sys\n"
            "print(json.dumps([duckdb.sql(query).fetchall() for query in sys.argv[1:]]))",
            *queries, cwd=tmp_path).stdout)
    return run


def files_of(tables):
    return sorted(f"{name}.parquet" for name in tables)


def as_in_table(value, found):
    """JSON Lines has a pointer as text, and a function's arguments as an object."""
    if isinstance(value, list) and len(value) == len(found):
        return [as_in_table(*pair) for pair in zip(value, found)]
    if isinstance(value, dict) and json.loads(found) == value:
        return found
    return int(value, 16) if isinstance(value, str) and isinstance(found, int) else value


def check_events(flyrec, tables, *paths):
    events = collections.defaultdict(list)
    for line in flyrec("export", "--format", "jsonl", *paths).stdout.encode().splitlines():
        row = json.loads(line)
        name = f"{row['system']}_{row['event']}"
        if row["pid"] is not None:
            events[name if name in tables else row["event"]].append(row)
    assert sorted(tables) == sorted([*events, *DERIVED])
    for name, rows in events.items():
        assert len(rows) == len(tables[name]["rows"]), name
        for row, found in zip(rows, tables[name]["rows"]):
            expected = {key: row[key] for key in FIXED if key in row}
            for field, value in row["fields"].items():
                column = "field_" * (field in FIXED) + field
                expected[column] = as_in_table(value, found[column])
            assert found == {**dict.fromkeys(found), "tgid": found["tgid"], **expected}, name


def comparable(rows):
    """A scan of one table numbers the slices in another order, and may learn fewer tgids."""
    starts = {row["id"]: row["ts"] for row in rows if "id" in row}
    return sorted(repr({**row, "id": None, "tgid": None, "parent": starts.get(row.get("parent")),
                        "value": row.get("value") and float(row["value"]) or 0}) for row in rows)


def check_derived(flyrec, tables, path):
    for name in DERIVED:
        rows = json.loads(flyrec("query", "--json", "-i", path, f"select * from {name}").stdout)
        for row in rows:
            if isinstance(row.get("stack"), str):
                row["stack"] = json.loads(row["stack"])
        assert comparable(tables[name]["rows"]) == comparable(rows), name
        assert {(row["pid"], row["tgid"]) for row in rows if row.get("tgid")} <= {
            (row.get("pid"), row.get("tgid")) for row in tables[name]["rows"]}


def test_every_value_of_real_traces(flyrec, fast_flyrec, export, read, shared, tmp_path):
    paths = [MIXED, *(shared / f"traces/{name}.dat" for name in [
        "kinds/instances", "kinds/lost", "kinds/probes", "kinds/stacks", "kinds/timerlat",
        "kinds/all-events", "kinds/function-arguments", "kinds/function_graph",
        "public/lisa-arm32-thermal-unparsed-a"])]
    for path in paths:
        export(path, to=path.stem)
    for path, tables in zip(paths, read(*(tmp_path / path.stem for path in paths)), strict=True):
        check_events(fast_flyrec, tables, path)
        check_derived(fast_flyrec, tables, path)


def test_hostile_text_and_events_in_any_order(flyrec, export, read, tmp_path):
    paths = [with_hostile_names().write(tmp_path / "a.dat"),
             in_disorder().write(tmp_path / "b.dat")]
    for path in paths:
        export(path, to=path.stem)
    hostile, disorder = read(tmp_path / "a", tmp_path / "b")
    # The readings "01" and ".5" are numbers, but not in JSON.
    for row in disorder["counter_real"]["rows"]:
        row["value"] = None if row["value"] in (1, 0.5) else row["value"]
    for path, tables in zip(paths, (hostile, disorder)):
        check_events(flyrec, tables, path)
        check_derived(flyrec, tables, path)
    assert hostile["other"]["rows"][-1]["text"] == "\ufffd\ufffdé"


def with_edge_values(tmp_path):
    """Two files whose event `edge` has other fields, and tables with lengths around a block's."""
    chance = random.Random(int(os.environ.get("FLYREC_TEST_SEED", "1")))
    first, second = Kernel(), Kernel(version=6, big_endian=True, long_size=4)
    edge = first.add_format("test", "edge", [
        "int small", "s64 wide", "u64 big", "u64 few", "u32 word", "int many", "u16 list[2]",
        "__data_loc u64[] ragged", "__data_loc char[] text", "__data_loc char[] alike",
        "__data_loc char[] long"], '""')
    other = second.add_format("test", "edge", ["int small", "u8 bytes[3]"], '""')
    for n in range(1500):
        first.add({2 * n + 1: edge(
            1, small=chance.choice([-2 ** 31 + n, 2 ** 31 - 1 - n]),
            wide=chance.choice([-2 ** 63 + n, 2 ** 63 - 1 - n]),
            big=chance.getrandbits(1 + n // 16 % 64) if n % 1024 < 900 else 2 ** 64 - 1 - n,
            few=chance.choice([1, 2 ** 63, 2 ** 64 - 1]), word=2 ** 32 - 1 - n, many=n % 257,
            list=[n, 65535], ragged=[chance.getrandbits(64) for _ in range(n % 4)],
            text=f"{n}é" * (n % 7), long="z" * 100 * (n % 3),
            alike="0123456789abcdefghijklmnopqrstuvwxyz"[:n % 30] + "!?"[n % 7 // 6])})
    second.add({chance.randrange(n, n + 2) * 2: other(2, small=n, bytes=[1, 2, 255])
                for n in range(0, 1500, 3)})
    for length in (1, 2, 32, 33, 34, 128, 129, 130, 257):
        event = first.add_format("test", f"of_{length}", ["s64 n"], '""')
        first.add({n: event(1, n=chance.getrandbits(40)) for n in range(1, length + 1)}, cpu=length)
    first.add({4000 + n: first.real(1, name=1, value=value)
               for n, value in enumerate(["0", "nan", "-0.0", "-1e308", "2.5"])})
    return first.write(tmp_path / "a.dat"), second.write(tmp_path / "b.dat")


def test_types_nulls_and_extremes_in_every_encoding(flyrec, export, read, tmp_path):
    paths = with_edge_values(tmp_path)
    export(*paths)
    tables, = read(tmp_path / "out")
    check_events(flyrec, tables, *paths)
    assert tables["edge"]["types"] == {
        "ts": "int64", "cpu": "int32", "pid": "int32", "tgid": "int32?", "comm": "string",
        "small": "int32", "wide": "int64?", "big": "uint64?", "few": "uint64?", "word": "int64?",
        "many": "int32?", "list": "list<element: int32 not null>?",
        "ragged": "list<element: uint64 not null>?", "text": "string?", "alike": "string?",
        "long": "string?", "bytes": "list<element: int32 not null>?", "instance": "string",
        "file": "string"}
    assert tables["counter_real"]["types"]["value"] == "double?"
    assert tables["sample"]["types"]["stack"] == "list<element: string not null>"
    assert {name: tables["edge"]["encodings"][name] for name in
            ("small", "wide", "big", "few", "many", "alike", "text")} == {
        **dict.fromkeys(["small", "wide", "big"], "DELTA_BINARY_PACKED"),
        **dict.fromkeys(["few", "many", "alike"], "RLE_DICTIONARY"), "text": "PLAIN"}


def test_statistics_spare_readers_the_other_row_groups(fast_flyrec, data_python, shared, tmp_path):
    """All the row groups but one are wiped, so a reader that looks at them fails."""
    path = shared / "traces/bench/sched.dat"
    fast_flyrec("export", "--format", "parquet", "-o", tmp_path, path)
    start, end, *counts = map(int, data_python("-c", """if True:
        import duckdb, polars, pyarrow.parquet
        name = "sched_switch.parquet"
        metadata = pyarrow.parquet.read_metadata(name)
        kept = metadata.row_group(7).column(0).statistics
        start, end = kept.min + 1, kept.max - 1
        with open(name, "r+b") as file:
            for group in {*range(metadata.num_row_groups)} - {7}:
                chunk = metadata.row_group(group).column(0)
                file.seek(chunk.data_page_offset)
                file.write(bytes(chunk.total_compressed_size))
        print(start, end,
              len(duckdb.sql(f"from '{name}' where ts between {start} and {end}").fetchall()),
              len(pyarrow.parquet.read_table(
                  name, filters=[("ts", ">=", start), ("ts", "<=", end)])),
              len(polars.scan_parquet(name).filter(
                  polars.col("ts").is_between(start, end)).collect()))
        """, cwd=tmp_path).stdout.split())
    report = fast_flyrec("report", "-t", "-F", "sched_switch", "--from", f"{start}ns",
                         "--to", f"{end}ns", path).stdout
    assert counts == [report.count("sched_switch:")] * 3 and counts[0] > ROW_GROUP - 10


def repeated(trace, events, times):
    """Appends the pages of some events to CPU 0 many times, at no cost here."""
    model = Trace().top.cpu(0)
    for event in events:
        model.event(1000, event)
    model.close_page()
    trace.top.cpu(0).raw_pages(b"".join(page for page, _ in model.runs), times)


@pytest.mark.parametrize("is_bursty", [False, True], ids=["evenly", "between-bursts"])
def test_memory_is_bounded_with_thousands_of_kinds(fast_flyrec, duckdb, tmp_path, is_bursty):
    trace = Trace()
    kinds = [trace.add_format("test", f"e{n}", ["int n", "u64 pad[11]"], '""') for n in range(2000)]
    if is_bursty:
        for kind in kinds[:60]:
            repeated(trace, [kind(1, n=1)] * (ROW_GROUP // 256 + 1), 256)
    else:
        repeated(trace, [kind(1, n=n) for n, kind in enumerate(kinds)], 1500)
    _, peak = measured(fast_flyrec, "export", "--format", "parquet", "-o", tmp_path / "out",
                       trace.write(tmp_path / "a.dat"))
    assert peak < 200 * MIB
    assert len(names(tmp_path / "out")) == len(DERIVED) + (60 if is_bursty else 2000)
    assert duckdb("select count(*), min(n), max(n) from 'out/e59.parquet'") == [
        [[ROW_GROUP + 256, 1, 1] if is_bursty else [1500, 59, 59]]]


def test_a_footer_that_waited_on_the_disk(export, duckdb, tmp_path):
    trace = Trace()
    wide = trace.add_format("test", "wide", [f"u8 {'n' * 600}{n}" for n in range(4)], '""')
    repeated(trace, [wide(1)] * 256, 2 * ROW_GROUP // 256 + 1)
    export(trace.write(tmp_path / "a.dat"))
    assert duckdb("select count(*), sum(pid) from 'out/wide.parquet'",
                  "select num_row_groups from parquet_file_metadata('out/wide.parquet')") == [
        [[2 * ROW_GROUP + 256] * 2], [[3]]]
    assert names(tmp_path / "out") == files_of([*DERIVED, "wide"])


def two_kinds(tmp_path):
    trace = Kernel()
    trace.add({10: trace.wake(2, 3), 20: trace.other(1)})
    return trace.write(tmp_path / "a.dat")


def test_an_export_removes_the_stale_files_of_an_earlier_one_and_no_others(export, tmp_path):
    path, out = two_kinds(tmp_path), tmp_path / "out"
    assert not export(path).stderr
    assert names(out) == files_of([*DERIVED, "other", "sched_wakeup"])
    assert not export("-F", "other", path).stderr
    assert names(out) == files_of([*DERIVED, "other"])
    shutil.copy(out / "other.parquet", out / "before.parquet")
    (out / "mine.parquet").write_text("")
    os.mkfifo(out / "pipe.parquet")
    assert "not from this export" in export("-F", "sched_wakeup", path).stderr
    assert names(out) == files_of([*DERIVED, "before", "mine", "pipe", "sched_wakeup"])


def test_a_failed_export_leaves_the_earlier_files(export, tmp_path):
    export(two_kinds(tmp_path))
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    export(MIXED, status=1,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)))
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


def test_an_interrupt_does_not_leave_the_tables_of_two_traces(fast_flyrec, export, tmp_path):
    def contents(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}
    export(two_kinds(tmp_path))
    export(MIXED, to="wanted")
    assert subprocess.run(
        ["strace", "-o", "/dev/null", "-e", "inject=/^renameat:signal=TERM:when=3",
         fast_flyrec.path, "export", "--format", "parquet", "-o", tmp_path / "out", MIXED]
    ).returncode == -signal.SIGTERM
    assert contents("out") == contents("wanted")


def test_no_file_has_a_name_that_spark_skips(export, tmp_path):
    trace = Kernel()
    trace.add({5: trace.add_format("test", "__kmalloc", ["int n"], '""')(1, n=1)})
    export(trace.write(tmp_path / "a.dat"))
    assert names(tmp_path / "out") == files_of([*DERIVED, "%5F_kmalloc"])


def test_what_is_missing_is_said(flyrec, export, duckdb, tmp_path):
    path = two_kinds(tmp_path)
    assert "-o DIR" in flyrec("export", "--format", "parquet", path, status=2).stderr
    assert "no event lies between those times" in export("--from", "5", path).stderr
    assert names(tmp_path / "out") == files_of(DERIVED)

    trace = Kernel()
    trace.add({10: trace.wake(2, 3)})
    trace.top.cpu(0).new_page(20, lost=7)
    trace.add({20: trace.wake(2, 3)})
    assert "not whole: events were lost (7)" in export(trace.write(path), to="lost").stderr
    with open(path, "r+b") as file:
        file.seek(trace.marks["", 0][0] + 8)
        file.write(bytes(8))
    assert "damage" in export(path, to="damaged", status=1).stderr
    assert duckdb("select count(*) from 'out/thread_state.parquet'",
                  "select kind, count from 'lost/loss.parquet'",
                  "select kind from 'damaged/loss.parquet'") == [[[0]], [["gap", 7]], [["damage"]]]


def test_a_trace_has_one_set_of_files_in_a_partition(flyrec, duckdb, tmp_path):
    def add(*args, **keywords):
        return flyrec("export", "--partition", "lake", "--host", "a b", *args, cwd=tmp_path,
                      **keywords)

    def events():
        return collections.Counter(path.parent.name.removeprefix("event=")
                                   for path in (tmp_path / "lake").glob("host=a%20b/*/*.parquet"))
    trace = Kernel()
    keys = trace.add_format("test", "keys", ["int host", "int Event", "int field_host"], '""')
    trace.add({5: keys(1, host=1, Event=2, field_host=3), 6: trace.other(1)})
    path = two_kinds(tmp_path)
    add("--format", "parquet", path, trace.write(tmp_path / "b.dat"))
    flyrec("convert", "-i", path, "-o", tmp_path / "copy.dat", "--compression", "zlib")
    add("--format", "parquet", "copy.dat")
    assert events() == {**dict.fromkeys([*DERIVED, "other"], 2), "keys": 1, "sched_wakeup": 1}
    add("--format", "parquet", "-F", "sched_wakeup", path)
    assert events() == {**dict.fromkeys(DERIVED, 2), "other": 1, "keys": 1, "sched_wakeup": 1}
    assert duckdb("select host, event, field_host_2, field_event, field_host "
                  "from 'lake/*/event=keys/*.parquet'") == [[["a b", "keys", 1, 2, 3]]]

    assert "holds Parquet" in add(path, status=2).stderr
    shutil.rmtree(tmp_path / "lake")
    add(path)
    assert "holds JSON Lines" in add("--format", "parquet", path, status=2).stderr
    assert not events()


@pytest.fixture
def fleet(fast_flyrec, shared, tmp_path):
    """Fills the guide's directory at once, and gives the summaries' answer to its question."""
    paths = {"web 1": shared / "traces/kinds/rt-hog.dat", "web2": shared / "traces/kinds/sched.dat"}
    running = [subprocess.Popen([fast_flyrec.path, "export", "--format", "parquet", "--partition",
                                 tmp_path / "lake", "--host", host, path])
               for host, path in 2 * list(paths.items())]
    assert not any([process.wait() for process in running])
    answer = []
    for host, path in paths.items():
        worst = max(json.loads(fast_flyrec("summary", "--json", path).stdout)["wakeups"],
                    key=lambda row: row["max"])
        # The summary's latency starts at sched_wakeup, and the state at sched_waking before it.
        waking, = json.loads(fast_flyrec(
            "query", "--json", "-i", path, "select max(ts) as ts from sched_waking "
            f"where field_pid = {worst['pid']} and ts <= {worst['from']}").stdout)
        answer.append([host, worst["name"], worst["to"] - waking["ts"]])
    return answer


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE.read_text(), re.S)


def test_duckdb_answers_the_guides_questions(duckdb, fleet):
    assert duckdb(*examples("sql")) == [fleet, []]


@pytest.mark.skipif(not os.environ.get("FLYREC_TEST_GUIDES"),
                    reason="slow; set FLYREC_TEST_GUIDES=1")
def test_spark_answers_the_guides_question_and_reads_every_type(export, read, fleet, tmp_path):
    prefix = BUILD / "conda/spark"
    if not prefix.exists():
        pytest.skip("no Spark: scripts/test installs it with micromamba")
    export(*with_edge_values(tmp_path))
    export(MIXED, to="mixed")
    example, = examples("python")
    *shown, rows = Program(prefix / "bin/python")("-c", example + """
import json, pathlib
print(json.dumps([{path.stem: [row.asDict() for row in spark.read.parquet(str(path)).collect()]
                   for path in pathlib.Path(folder).iterdir()} for folder in ("out", "mixed")],
                 default=int))
""", cwd=tmp_path, timeout=600, env={
        "JAVA_HOME": str(prefix / "lib/jvm"), "PYSPARK_PYTHON": str(prefix / "bin/python"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell"}).stdout.splitlines()
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in shown if "|" in line] == [
        ["host", "task", "ns"], *([host, task, str(ns)] for host, task, ns in fleet)]
    assert json.loads(rows) == [{name: table["rows"] for name, table in tables.items()}
                                for tables in read(tmp_path / "out", tmp_path / "mixed")]
