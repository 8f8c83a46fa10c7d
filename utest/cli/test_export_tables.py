# SPDX-License-Identifier: MIT
"""`export` to JSON Lines, CSV, folded stacks and partitioned folders."""
import csv
import gzip
import json
import os
import pty
import re
import resource
import subprocess
import time
from collections import Counter

import pytest

from harness.kernel import HOSTILE_NAMES, Kernel, in_disorder, with_hostile_names
from harness.programs import on_terminal
from harness.samples import names
from harness.tracegen import UNCOUNTED, Id


def strictly(line):
    return json.loads(line, parse_constant=pytest.fail)


def rows_of(flyrec, *args):
    return [strictly(line) for line in
            flyrec("export", "--format", "jsonl", *args).stdout.encode().splitlines()]


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), quoting=csv.QUOTE_NONNUMERIC))


def partitioned(folder):
    return Counter((path.parts[-3], path.parts[-2], line) for path in folder.glob("*/*/*")
                   for line in gzip.decompress(path.read_bytes()).splitlines())


@pytest.mark.parametrize("name", ["kinds/rt-hog", "kinds/instances", "kinds/lost",
                                  "public/lisa-arm64-sched-load"])
def test_rows_are_the_lines_of_trace_cmd(flyrec, stock, shared, name):
    path = shared / f"traces/{name}.dat"
    report, rows = stock("report", "-t", "-R", "-i", path).stdout, rows_of(flyrec, path)
    lines = re.findall(r"(?m)^ *(?:(\w+): +)?.*?-(\d+) +\[(\d+)\].*? (\d+\.\d{9}): (\w+): *(.*)$",
                       report)
    events = [row for row in rows if row["event"] != "lost"]
    assert len(rows) - len(events) == report.count("EVENTS DROPPED")
    assert len(events) == len(lines) > 100
    for row, (instance, pid, cpu, ts, event, text) in zip(events, lines):
        assert [row[key] for key in ("instance", "pid", "cpu", "ts", "event")] == [
            instance, int(pid), int(cpu), int(ts.replace(".", "")), event]
        if event in ("sched_switch", "sched_wakeup"):
            assert re.sub(r"=0+\B", "=", re.sub(r"=0x(\w+)", lambda n: f"={int(n[1], 16)}", text)) \
                == " ".join(f"{key}={value}" for key, value in row["fields"].items())


@pytest.mark.parametrize("layout", [{}, {"version": 6, "big_endian": True, "long_size": 4}],
                         ids=["native", "big-endian-32"])
def test_fields_have_types_and_losses_are_rows(flyrec, tmp_path, layout):
    trace = Kernel(**layout)
    trace.add({10: trace.other(1, n=-5, big=2 ** 64 - 1, at=0xf000, site=0x1010, list=[1, 2, 3],
                               text="12")}, buffer=trace.add_instance("io"))
    for ts, lost, value in ((20, 7, "-2.5e-3"), (30, UNCOUNTED, "nan")):
        trace.top.cpu(1).new_page(ts, lost=lost)
        trace.add({ts: trace.real(2, name=1, value=value)}, cpu=1)
    trace.add({40: trace.wake(2, 3)})
    path = trace.write(tmp_path / "a.dat")
    first, *others = rows_of(flyrec, path)
    assert first == {"ts": 10, "cpu": 0, "pid": 1, "comm": "one", "instance": "io",
                     "system": "test", "event": "other",
                     "fields": {"n": -5, "big": 2 ** 64 - 1, "at": "0xf000", "site": "f+0x10",
                                "list": [1, 2, 3], "text": "12"}}
    assert [(row["ts"], row["pid"], row["fields"]) for row in others[:4]] == [
        (20, None, {"count": 7}), (20, 2, {"name": "a", "value": -0.0025}),
        (30, None, {"count": None}), (30, 2, {"name": "a", "value": None})]
    assert [row["event"] for row in rows_of(flyrec, "-F", "other", "--to", "25ns", path)] == [
        "other", "lost"]

    folder = tmp_path / "tables"
    flyrec("export", "--format", "csv", "-o", folder, path)
    assert names(folder) == ["flyrec.counter_real.csv", "flyrec.lost.csv", "sched.sched_wakeup.csv",
                             "test.other.csv"]
    assert (folder / "test.other.csv").read_text() == (
        '"ts","cpu","pid","comm","instance","n","big","at","site","list","text"\n'
        f'10,0,1,"one","io",-5,{2 ** 64 - 1},"0xf000","f+0x10","[1,2,3]","12"\n')
    assert [row["count"] for row in table(folder / "flyrec.lost.csv")] == [7, ""]
    assert [row["value"] for row in table(folder / "flyrec.counter_real.csv")] == [-0.0025, ""]
    (woken,) = table(folder / "sched.sched_wakeup.csv")
    assert (woken["pid"], woken["field_pid"]) == (2, 3)
    alone = flyrec("export", "--format", "csv", "-F", "other", path)
    assert alone.stdout == (folder / "test.other.csv").read_text() and "lost" in alone.stderr
    assert "-o DIR" in flyrec("export", "--format", "csv", "-o", tmp_path / "one.csv", path,
                              status=2).stderr
    assert names(tmp_path) == ["a.dat", "tables"]


def test_hostile_names_stay_text(flyrec, tmp_path):
    trace = with_hostile_names()
    stack = trace.add_format("ftrace", "kernel_stack", ["unsigned long caller[8]"], '""')
    trace.symbols[0x2800] = "a;b"
    trace.add({900 + pid: stack(pid, caller=[0x2800, 0x1000]) for pid in range(10, 16)})
    path = trace.write(tmp_path / "a.dat")
    screens = {name: on_terminal(flyrec, "export", "--format", name, "-F", event, path)[1]
               for name, event in [("jsonl", "kernel_stack"), ("csv", "other"),
                                   ("folded", "kernel_stack")]}
    assert not any(b"\x1b" in screen for screen in screens.values())
    lines = {name: screen.decode().splitlines() for name, screen in screens.items()}
    assert [strictly(line)["comm"] for line in lines["jsonl"]] == [
        re.sub("[\udc80-\udcff]", "\ufffd", name) for name in HOSTILE_NAMES]
    assert [(row["comm"], row["text"]) for row in csv.DictReader(lines["csv"])] == [
        (re.sub("^=", "'=", shown),) * 2 for shown in HOSTILE_NAMES.values()]
    assert sorted(lines["folded"]) == sorted(rf"{shown};f;a\x3bb 1"
                                             for shown in HOSTILE_NAMES.values())


def test_csv_is_text_through_a_pipe_too(flyrec, tmp_path):
    shown = {"\x1b[2J\r\n": r"\x1b[2J\x0d\x0a", "\t=1": r"\x09=1", "\r=1": r"\x0d=1", " =1": "' =1",
             "+1": "'+1", "-1+1": "'-1+1", "@SUM(A1)": "'@SUM(A1)", 'a",=1': 'a",=1'}
    trace = Kernel()
    trace.add({n: trace.other(1, text=text) for n, text in enumerate(shown, 1)})
    lines = flyrec("export", "--format", "csv", trace.write(tmp_path / "a.dat")).stdout.splitlines()
    assert [row["text"] for row in csv.DictReader(lines)] == list(shown.values())


def test_names_cannot_lead_out_of_the_folder(flyrec, tmp_path):
    trace = Kernel()
    trace.add_option(Id.UNAME, "Linux ../a b 6.1.0 x86_64")
    trace.add({10: trace.add_format("..", "x", ["int n"], '""')()})
    path = trace.write(tmp_path / "a.dat")
    path.chmod(0o600)
    flyrec("export", "--format", "csv", "-o", tmp_path / "out", path)
    flyrec("export", "--partition", tmp_path / "out", path)
    assert names(tmp_path / "out") == ["%2E%2E.x.csv", "host=%2E.%2Fa%20b"]
    assert {one.stat().st_mode & 0o777 for one in tmp_path.rglob("*") if one.is_file()} == {0o600}


def test_any_events_in_any_order_make_whole_rows(flyrec, tmp_path):
    path = in_disorder().write(tmp_path / "a.dat")
    counts = Counter(f"{row['system']}.{row['event']}.csv" for row in rows_of(flyrec, path))
    assert counts.total() - counts["flyrec.lost.csv"] == 6000
    flyrec("export", "--format", "csv", "-o", tmp_path / "out", path)
    tables = {file.name: table(file) for file in (tmp_path / "out").iterdir()}
    assert {name: len(rows) for name, rows in tables.items()} == counts
    assert not any(None in row or None in row.values() for rows in tables.values() for row in rows)


def test_folded_stacks_are_those_of_trace_cmd(flyrec, stock, shared):
    path = shared / "traces/kinds/stacks.dat"
    stacks = re.findall(r"(?m)^ *(.*?)-\d+ +\[.*kernel_stack:.*\n((?:=> .*\n)+)",
                        stock("report", "-i", path).stdout)
    expected = Counter(";".join([task, *re.findall(r"=> (\S+)", frames)[::-1]])
                       for task, frames in stacks)
    lines = flyrec("export", "--format", "folded", path).stdout.splitlines()
    assert lines and sorted(lines) == sorted(f"{stack} {n}" for stack, n in expected.items())
    assert "--sample" in flyrec("export", "--format", "folded", path.with_name("sched.dat"),
                                status=2).stderr


def test_exports_share_a_folder_and_add_no_duplicates(flyrec, fast_flyrec, shared, tmp_path):
    paths = [shared / f"traces/kinds/{name}.dat" for name in ("sched", "lost", "instances")]
    lake, copy, bad = tmp_path / "lake", tmp_path / "copy.dat", tmp_path / "bad.dat"
    running = [subprocess.Popen([fast_flyrec.path, "export", "--partition", lake, path])
               for path in 2 * paths]
    assert not any(process.wait() for process in running)
    first = partitioned(lake)
    assert first.total() == len(rows_of(fast_flyrec, *paths))
    flyrec("convert", "-i", paths[0], "-o", copy, "--compression", "zlib")
    bad.write_text("no trace")
    again = flyrec("export", "--partition", lake, bad, copy, status=1)
    assert "bad.dat" in again.stderr and "1 of 2 files" in again.stderr
    assert partitioned(lake) == first and all(name.startswith("host=") for name in names(lake))


def test_a_failed_export_leaves_what_was_there(fast_flyrec, shared, tmp_path):
    path = shared / "traces/kinds/rt-hog.dat"
    for args in (["--partition", "lake"], ["--format", "csv", "-o", "csv"],
                 ["--format", "jsonl", "-o", "rows"]):
        fast_flyrec("export", *args, path, cwd=tmp_path)
        before = {one: one.is_file() and one.read_bytes() for one in tmp_path.rglob("*")}
        fast_flyrec("export", *args, path, cwd=tmp_path, status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)))
        assert before == {one: one.is_file() and one.read_bytes() for one in tmp_path.rglob("*")}


def test_what_an_export_cannot_give_is_said(flyrec, shared, tmp_path):
    path = shared / "traces/kinds/lost.dat"
    assert "not be compressed" in flyrec(
        "export", "--format", "jsonl", "-o", tmp_path / "a.jsonl.gz", path, status=2).stderr
    assert "table is empty" in flyrec(
        "export", "--format", "csv", "-F", "sched_switch: next_pid < 0", path).stderr
    assert "stacks may be missing" in flyrec("export", "--format", "folded", path, status=2).stderr


def test_a_long_export_shows_progress_on_a_terminal_and_clears_it(fast_flyrec, shared):
    ours, theirs = pty.openpty()
    with subprocess.Popen([fast_flyrec.path, "export", "--format", "jsonl",
                           *[shared / "traces/kinds/rt-hog.dat"] * 3],
                          stdout=subprocess.PIPE, stderr=theirs) as process:
        process.stdout.read(1)
        time.sleep(0.5)  # for which a run is silent
        assert b"%" not in process.stdout.read()
    # A terminal passes writes on with a delay, so one read may miss the last.
    os.close(theirs)
    shown = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout
    os.close(ours)
    assert re.fullmatch(rb"(\r\x1b\[Kflyrec: export: [1-9]\d%)+\r\x1b\[K", shown)


def test_duckdb_reads_a_partitioned_folder(flyrec, data_python, shared, tmp_path):
    path = shared / "traces/kinds/sched.dat"
    flyrec("export", "--partition", tmp_path / "lake", "--host", "web 1", path)
    pids = [row["fields"]["next_pid"] for row in rows_of(flyrec, "-F", "sched_switch", path)]
    answer = data_python("-c", "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall())",
                         "select host, event, count(*), sum(fields.next_pid) "
                         "from 'lake/*/event=sched_switch/*.jsonl.gz' group by all", cwd=tmp_path)
    assert answer.stdout == f"{[('web 1', 'sched_switch', len(pids), sum(pids))]}\n"


def test_a_kernel_string_has_only_the_kernels_escapes(flyrec, tmp_path):
    trace = Kernel()
    trace.strings[0x7000] = r'C:\bin\0ld\\x41 \"a\"\tb\nc'
    says = trace.add_format("test", "says", ["const char * what"], '"%s", REC->what')
    trace.add({10: says(what=0x7000)})
    row, = rows_of(flyrec, trace.write(tmp_path / "a.dat"))
    assert row["fields"]["what"] == r"C:\bin\0ld\\x41" + ' "a"\tb\nc'


@pytest.mark.parametrize("name", ["jsonl", "csv", "folded", "perfetto"])
def test_an_empty_window_is_named_as_the_cause(flyrec, tmp_path, name):
    path = with_hostile_names().write(tmp_path / "a.dat")
    result = flyrec("export", "--format", name, "--from", "5", "-o", tmp_path / "out.csv", path)
    assert "no event lies between those times" in result.stderr and "stack" not in result.stderr


def test_dots_in_names_do_not_join_two_tables(flyrec, tmp_path):
    trace = Kernel()
    trace.add({1: trace.add_format("a.b", "c", ["int x"], '""')(),
               2: trace.add_format("a", "b.c", ["int y"], '""')()})
    flyrec("export", "--format", "csv", "-o", tmp_path / "out", trace.write(tmp_path / "a.dat"))
    assert names(tmp_path / "out") == ["a%2Eb.c.csv", "a.b.c.csv"]


def test_stacks_give_way_to_the_one_kind_of_event_that_follows(flyrec, tmp_path):
    trace = Kernel()
    kernel, user = (trace.add_format("ftrace", name, ["unsigned long caller[2]"], '""')
                    for name in ("kernel_stack", "user_stack"))
    trace.add(dict(enumerate([kernel(1), user(1), trace.switch(1, 2), kernel(1), user(1)], 1)))
    command = "export", "--format", "csv", trace.write(tmp_path / "a.dat")
    result = flyrec(*command)
    assert [row["next_pid"] for row in csv.DictReader(result.stdout.splitlines())] == ["2"]
    assert "stacks are left out" in result.stderr
    assert [row["ts"] for row in csv.DictReader(
        flyrec(*command, "-F", "user_stack").stdout.splitlines())] == ["2", "5"]
    refusal = flyrec(*command, "--from", "4ns", status=2)
    assert "kernel_stack and user_stack need a table each" in refusal.stderr and not refusal.stdout


def test_a_loss_that_no_event_follows_is_a_row(flyrec, tmp_path):
    trace = Kernel()
    trace.add({10: trace.wake(2, 3), 40: trace.wake(2, 3)})
    trace.top.cpu(1).new_page(20, lost=7)
    last = rows_of(flyrec, trace.write(tmp_path / "a.dat"))[-1]
    assert (last["event"], last["cpu"], last["ts"], last["fields"]) == ("lost", 1, 40, {"count": 7})
