# SPDX-License-Identifier: MIT
"""flyrec query as people use it. test_query_plans.py tests conditions and joins."""
import collections
import csv
import io
import json
import random
import re
import signal
import statistics
import subprocess

import pytest

from harness import perfetto
from harness.programs import ROOT, on_terminal
from harness.queries import results, rows
from harness.samples import MIXED, rich, ticking
from harness.tracegen import Trace

GUIDE = re.findall(r"(?s)```sql\n(.*?)```\n\n```text\n(.*?)```",
                   (ROOT / "Documentation/asking-in-sql.md").read_text())
ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) "
HOSTILE = '=1+1,"\x1b[2J\n\u202eé'


def test_the_guide_has_the_right_answers(flyrec):
    assert len(GUIDE) == 10
    for sql, answer in GUIDE:
        assert flyrec("query", sql, MIXED).stdout == answer


def test_the_guide_finds_a_planted_cause(fast_flyrec, shared):
    sql = GUIDE[2][0].replace("'runnable'", "'runnable' and comm = 'control-loop'")
    waiter, ran_instead, us = rows(fast_flyrec, sql, shared / "traces/causes/preempted.dat")[0]
    assert (waiter, ran_instead) == ("control-loop", "hog") and 90000 < us < 110000


def test_figures_are_the_summarys(flyrec):
    summary = json.loads(flyrec("summary", "--json", MIXED).stdout)
    cpu_time, calls = results(flyrec, """
        select pid, sum(dur) as total from thread_state where state = 'running' group by pid;
        select name, count(*) as count, percentile_disc(dur, 0.5) as median,
            percentile_disc(dur, 0.99) as p99
        from slice where kind = 'syscall' group by 1""", MIXED)
    for ours, theirs in (cpu_time, summary["cpu_time"]), (calls, summary["syscalls"]):
        assert sorted(tuple(row.values()) for row in ours) == sorted(
            tuple(row[key] for key in ours[0]) for row in theirs)


def test_csv_is_the_exports(flyrec, tmp_path):
    flyrec("export", "--format", "csv", "-o", tmp_path, MIXED)
    for table in "sched_switch", "sched_waking", "block_rq_issue":
        exported = next(tmp_path.glob(f"*.{table}.csv")).read_text()
        sql = f"select {exported.splitlines()[0]} from {table}"
        assert flyrec("query", "--csv", sql, MIXED).stdout == exported


def test_cpu_time_is_perfettos(flyrec, tmp_path):
    theirs = perfetto.export(flyrec, tmp_path, MIXED, runs="""select tid, count(*), sum(dur)
        from sched join thread using (utid) where tid and name != '(unknown)' and dur > 0
        group by 1 order by 1""")["runs"]
    assert len(theirs) > 10 and list(map(tuple, theirs)) == rows(flyrec, """
        select pid, count(*), sum(dur) from thread_state
        where state = 'running' and cut is null and dur > 0 group by 1 order by 1""", MIXED)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    trace = Trace()
    event = trace.add_format("test", "odd", ["void * at", "u64 big", "int list[2]", "int group",
                                             "__data_loc char[] text", "int a_b"], '""')
    trace.symbols.update({0x1000: "first", 0x2000: "second"})
    trace.top.cpu(0).event(5, event(at=2 ** 64 - 16, big=2 ** 64 - 1, list=[-1, 2], text=HOSTILE))
    trace.add_format("test", "unused", ["int n"], '""')
    return trace.write(tmp_path_factory.mktemp("query") / "odd.dat")


def test_values_in_each_format(flyrec, odd):
    sql = ('select at, big, big + 0 as n, list, list ->> 1 as n, "group", text, null as none, '
           "0.1 + 0.2 as sum, 2.0 as two, x'00ff' as blob from odd")
    assert results(flyrec, sql, odd) == [[{
        "at": "0xfffffffffffffff0", "big": 2 ** 64 - 1, "n": -1, "list": "[-1,2]", "n_2": 2,
        "group": 0, "text": HOSTILE, "none": None, "sum": 0.1 + 0.2, "two": 2.0, "blob": "00ff"}]]
    escaped = '=1+1,"\\x1b[2J\\x0a\\xe2\\x80\\xaeé'
    assert list(csv.reader(io.StringIO(flyrec("query", "--csv", sql, odd).stdout)))[1] == [
        "0xfffffffffffffff0", str(2 ** 64 - 1), "-1", "[-1,2]", "2", "0", "'" + escaped, "",
        repr(0.1 + 0.2), "2.0", "00ff"]
    _, shown = on_terminal(flyrec, "query", sql, odd, env={"LC_ALL": "C.UTF-8"})
    assert shown.decode().splitlines()[1].split() == [
        "0xfffffffffffffff0", str(2 ** 64 - 1), "-1", "[-1,2]", "2", "0", escaped, "NULL", "0.3",
        "2", "00ff"]


@pytest.mark.parametrize("option, expected", [
    ([], " n  s\n 1  é\n22  NULL\n\nts\n\nx\nNULL\n"),
    (["--csv"], '"n","s"\n1,"é"\n22,\n\n"ts"\n\n"x"\n""\n'),
    (["--json"], '[\n{"n":1,"s":"é"},\n{"n":22,"s":null}\n]\n[]\n[\n{"x":null}\n]\n')])
def test_several_results(flyrec, odd, option, expected):
    assert flyrec("query", *option, "select 1 n, 'é' s union all select 22, null; "
                  "select ts from unused; select null x", odd).stdout == expected


def test_a_long_table_loses_no_row(flyrec, odd):
    text = flyrec("query", ENDLESS + "select i, i * i from n limit 20000", odd).stdout
    assert [line.split() for line in text.splitlines()[1:]] == [
        [str(i), str(i * i)] for i in range(1, 20001)]


def test_sql_as_people_save_it(flyrec, odd, tmp_path):
    sql = ("-- Say; when\r\ncreate temp view v as /* ; */ select ts from odd;\r\n"
           ";select * from v;\r\n--")
    (tmp_path / "q.sql").write_bytes(sql.encode("utf-8-sig"))
    (tmp_path / "trace.dat").symlink_to(odd)
    for args in [sql], [odd, sql], [sql, "-i", odd], ["-f", "q.sql", odd], [], ["-", odd], [odd]:
        assert flyrec("query", "--csv", *args, input=sql.encode("utf-8-sig"),
                      cwd=tmp_path).stdout == '"ts"\n5\n'
    assert "not text in UTF-8" in flyrec("query", odd, input=sql.encode("utf-16"), status=2).stderr
    assert "no SQL was given" in flyrec("query", odd, status=2).stderr
    assert "missing.dat" in flyrec("query", "missing.dat", sql, status=1).stderr


def test_mistakes_are_explained(flyrec):
    for sql, advice in {
        "select * from sched_swich": "no such table: sched_swich; did you mean sched_switch?",
        "select * from zzz": "'flyrec query --tables' lists them",
        "select s.next_com from sched_switch s": "did you mean next_comm?",
        "select wakee from sched_waking": "sched_waking has ts, cpu, pid, tgid, comm, field_comm,",
        'select 1 from slice where kind = "span"': "text goes in single quotes, as 'span'",
        "select meedian(dur) from slice": "no such function: meedian; did you mean median?",
        "select stddev(dur) from slice": "SQLite's own, and median, percentile, histogram and",
        "select * from switch": "did you mean sched_switch",
        "select * from sched:sched_switch": "an event's table is named without its system",
        'select "next_com" from sched_switch': "no such column: next_com; did you mean next_comm",
        "show tables": "'flyrec query --tables' lists the tables and their columns",
        ".tables": "'flyrec query --tables' lists",
        "select 1; /* now */ DESCRIBE slice": "'flyrec query --tables' lists",
        "select 1;\nselect\n  dur\nfrom task": "line 3: no such column: dur; task has pid,",
        "select percentile(dur, 101) from slice": "from 0 to 100",
        "select percentile(dur, id) from slice": "the same in every row",
        "select median(comm) from task": "must be a number, not '",
        "select histogram(dur, 0) from slice": "must be over 0",
        ENDLESS + "select histogram(i, 1) from n": "over 10000 buckets",
        "select :pid": "nothing gives the parameter :pid a value",
        "/* nothing */": "no statement",
    }.items():
        assert advice in flyrec("query", sql, MIXED, status=2).stderr


def test_a_value_that_can_never_match_is_pointed_out(flyrec):
    for sql, warning in {
        "* from thread_state where state='Running'":
            "state is never 'Running'; did you mean running",
        "sum(s.kind != 'syscalls') from slice s": "kind is never 'syscalls'; did you mean syscall?",
        "* from slice where \"KIND\" not in ('irq', 'disk')": "never 'disk'; it is one of '",
        "case cut when 'open' then 1 when 'lost' then 2 end from slice": "did you mean loss?",
        "* from loss where 'gaps' = kind": "did you mean gap?",
        "* from sample where mode is not 'usr'": "did you mean user?",
        "* from sched_switch where prev_state = 'S'":
            "prev_state holds numbers, which never match the text 'S'; "
            "'select distinct prev_state from sched_switch' shows them",
        "* from slice where dur > '1ms'": "dur holds numbers",
        "* from block_rq_issue where sector = '0x10'": "write 0x10 without quotes",
        f"* from block_rq_issue where sector = {2 ** 64 - 2}": "write 0xfffffffffffffffe",
        "* from slice where parent = NULL": "write 'parent is null'",
        "* from wakeup": "the table wakeup is empty",
        "* from sched_switch where ts between 8.5 and 8.6": "for 8.5 seconds, write 8.5e9",
        "count(*) from slice s where s.dur > 0.25": "dur is in nanoseconds",
    }.items():
        [said] = [line for line in flyrec("query", "select " + sql, MIXED).stderr.splitlines()
                  if "the table sample is empty" not in line]
        assert warning in said


def test_an_empty_table_comes_with_its_cause(flyrec, tmp_path):
    trace, tick = ticking()
    trace.top.cpu(0).event(1000, tick(1))
    path = trace.write(tmp_path / "a.dat")
    said = flyrec("query", "select * from thread_state", path).stderr
    assert "it needs a recording with sched_switch" in said
    assert flyrec("query", "select * from loss", path).stderr == ""
    for options in (("--from", 8500000000), ("-F", "sched_waking")):
        assert "that the options select" in flyrec(
            "query", *options, "select * from sched_switch", MIXED).stderr


def test_a_value_that_may_match_gets_no_warning(flyrec):
    assert flyrec("query", """
        select count(*) from thread_state where state = 'Running' collate nocase or state > 'a'
            or upper(state) = 'RUNNING' or comm || state = 'x' or state = 'run' || 'ning'
            or state like 'Run%' or cut is null or cut is not null or cut in ('no end', null)
            or ts > 1.5e9 or dur > 0.5 * 1e9 or dur / 1e9 > 0.5
            or pid = '1' or dur < ' 1.5e3' or comm = 'it''s' or case when cut then 'x' end;
        select count(*) from slice, loss where loss.kind = 'gap' and slice.kind = 'irq';
        select count(*) from (select iif(prev_state, 'S', 'R') prev_state from sched_switch)
            where prev_state = 'S';
        with s(next_prio) as (select 'rt' from sched_switch limit 1)
            select * from s where next_prio = 'rt';
        select count(*) from counter c, json_each('["a"]') j where j.value = 'a';
        select count(*) from sched_switch where cpu = 7""", MIXED).stderr == ""


def test_queries_only_read(flyrec, odd, tmp_path):
    for sql in ["attach 'new.db' as x", "vacuum into 'new.db'", "create table t(a)",
                "create temp table t as select 1", "insert into odd(ts) values (1)",
                "update odd set ts = 1", "delete from odd", "drop table odd",
                "create virtual table t using json_each", "pragma temp_store_directory = '.'",
                "pragma writable_schema = 1", "delete from sqlite_master", "vacuum", "analyze",
                "explain attach 'new.db' as x", "pragma journal_mode = wal",
                "select load_extension('new.so')"]:
        assert "a query only reads" in flyrec("query", sql, odd, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_percentiles_and_histograms(flyrec, odd):
    chance = random.Random(1)
    values = [chance.randrange(-40, 2 ** chance.randrange(1, 30)) for _ in range(999)] + [-4, -1, 0]
    table = f"json_each('{json.dumps([*values, None])}')"
    [found] = rows(flyrec, f"""select median(value), percentile(value, 99), percentile(value, 0),
        percentile_cont(value, 0.25), percentile_disc(value, 1), histogram(value),
        histogram(value, 1e8) from {table}""", odd)
    cuts = statistics.quantiles(values, n=100, method="inclusive")
    assert found[:5] == pytest.approx((cuts[49], cuts[98], min(values), cuts[24], max(values)))
    for buckets in found[5:]:
        assert [one["count"] for one in buckets] == [
            sum(one["from"] <= value < one["to"] for value in values) for one in buckets]
        assert sum(one["count"] for one in buckets) == len(values)
    assert {one["to"] - one["from"] for one in found[6]} == {10 ** 8}
    assert all(one["to"] == 2 * one["from"] for one in found[5] if one["from"] > 0)
    assert rows(flyrec, ENDLESS + """select percentile_disc(i + (1 << 62), 0.07), median(null),
        histogram(null), median(i / 4.0) from (select i from n limit 100)""", odd) == [
            (2 ** 62 + 7, None, None, 12.625)]


def test_symbols_and_several_files(flyrec, odd, tmp_path):
    assert rows(flyrec, "select symbol(0x1fff), symbol(5), symbol('f+0x1'), symbol(null)", odd) == [
        ("first", "0x5", "f+0x1", None)]
    other, tick = ticking()
    other.top.cpu(0).event(9, tick(1))
    files = "-i", odd, "-i", other.write(tmp_path / "other.dat")
    assert rows(flyrec, "select file, symbol(0x1000, file) from odd union all "
                "select file, symbol(0x1000, file) from tick", *files) == [
        (str(odd), "first"), (str(files[3]), "known_symbol")]
    assert rows(flyrec, "with o as (select * from odd) select file, symbol(0x1000, file) from o",
                odd) == [(str(odd), "first")]
    assert "file" not in results(flyrec, "select * from odd", odd)[0][0]
    unclear = flyrec("query", "select symbol(0x1000)", *files, status=2)
    assert "use symbol(ADDRESS, file)" in unclear.stderr


def test_the_list_of_tables(flyrec, odd):
    text = flyrec("query", "--tables", odd).stdout
    assert text.index("odd (1 row)\n    ts, cpu, pid, tgid, ") < text.index("slice (0 rows)")
    assert "at:address, big, list:list" in text and re.search(r"no rows.*\n +unused", text)
    listed = json.loads(flyrec("query", "--tables", "--json", MIXED).stdout)
    counts = {row["table"]: row["rows"] for row in listed}
    assert list(counts.values()) == sorted(counts.values(), key=lambda count: not count)
    columns = collections.Counter(row["table"] for row in listed)
    assert rows(flyrec, " union all ".join(
        f"select count(*), (select count(*) from pragma_table_info('{name}')) from \"{name}\""
        for name in counts), MIXED) == [(counts[name], columns[name]) for name in counts]


def test_losses_and_damage_are_said_once(flyrec, tmp_path):
    sql = "select count(*) from tick a join tick b using (n); select count(*) from tick"
    trace = rich(chunk_pages=1)
    path = trace.write(tmp_path / "t.dat")
    assert flyrec("query", sql, path).stderr.count("the trace is not whole") == 1
    with open(path, "r+b") as file:
        file.seek(trace.marks["", 0][1] + 8)
        file.write(bytes(8))
    damaged = flyrec("query", "--csv", sql, path, status=1)
    said = damaged.stderr.splitlines()
    assert 1000 < int(damaged.stdout.split()[-1]) < 1500 and len(said) == len(set(said)) > 2


def test_a_condition_on_time_or_cpu_skips_the_rest_of_the_file(flyrec, tmp_path):
    trace, tick = ticking(chunk_pages=1)
    for n in range(6000):
        trace.top.cpu(n % 2).event(1000 + n, tick(n))
    path = trace.write(tmp_path / "t.dat")
    with open(path, "r+b") as file:
        file.seek(trace.marks["", 0][-3] + 8)
        file.write(bytes(8))
    flyrec("query", "select count(*) from tick", path, status=1)
    assert rows(flyrec, "select count(*) from tick where cpu in (1, 5)", path) == [(3000,)]
    assert rows(flyrec, "select count(*) from tick where ts < 1000 + 10", path) == [(10,)]


@pytest.mark.parametrize("how", ["interrupt", "close", "close, ignoring SIGPIPE"])
def test_an_endless_query_can_be_stopped(fast_flyrec, how):
    def set_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN if "ignoring" in how else signal.SIG_DFL)

    sql = (f"select 1; select {'max(a.ts)' if how == 'interrupt' else 'a.ts'} "
           "from slice a, slice b, slice c, slice d")
    with subprocess.Popen([fast_flyrec.path, "query", sql, MIXED], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, preexec_fn=set_signals) as query:
        try:
            assert query.stdout.readline() == b"1\n"
            query.send_signal(signal.SIGINT) if how == "interrupt" else query.stdout.close()
            assert query.wait(60) == {"interrupt": -signal.SIGINT,
                                      "close": -signal.SIGPIPE}.get(how, 0)
        finally:
            query.kill()
        assert query.stderr.read() == b""
