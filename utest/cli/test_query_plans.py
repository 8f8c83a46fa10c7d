# SPDX-License-Identifier: MIT
"""However a table is read, the answer is that of a plain SQLite table, and no join is quadratic."""
import itertools
import os
import random
import sqlite3

import pytest

from harness.programs import measured
from harness.queries import results, rows
from harness.random_sql import VALUES, RandomSql
from harness.scheduler import Scheduler

SEED = int(os.environ.get("FLYREC_TEST_SEED", 1))
TEXTS = ["", "a", "A", "a ", "ab", "b", "7", "07", "7.0", "-1", "é", "x" * 90, "x" * 90 + "y"]
NUMBERS = [-2 ** 63, -257, -256, -1, 0, 1, 2, 7, 255, 256, 2 ** 53 + 1, 2 ** 63 - 1]
COLUMNS = ["e.ts", "e.cpu", "e.pid", "e.n", "e.word", "thread_state.ts", "thread_state.cpu",
           "thread_state.state", "thread_state.waker_pid", "counter.value", "counter.cpu"]
COMPARISONS = ["=", "is", "<", "<=", ">", ">=", "!="]
# Those with an "order by" at the end are compared in order.
QUERIES = """
select word, count(*), min(n), group_concat(ts) from e group by word
select word, n, count(*) from e group by word, n order by word desc, n desc
select n, count(*) from e group by 1 order by 2 desc, 1
select n, count(*) from e group by 1 order by 1 desc
select lower(word), count(*) from e group by word collate nocase
select waker_pid, cpu, sum(dur) from thread_state group by 1, 2 order by 1, 2
select value, count(*) from counter group by 1 order by 1
select distinct word, cpu from e
select state, count(*) from thread_state where pid in (1, 2) and cpu in (0, 1) group by 1
select count(*) from e where cpu in (0, 1) and cpu in (1, 2) and pid in (1, 2) and pid in (2, 3)
select ts from e where pid = 1 or cpu = 2 or ts < 20000
select ts from e where (pid, cpu) in (select pid, cpu from thread_state where dur > 9000)
select ts from e where (pid, ts) > (2, 150000)
select ts from e where word in (select n from e) or n in (select word from e)
select ts from e where word in (select n from e)
select ts from e where pid = (select 2) order by word desc, ts
select rowid, ts from e where cpu = 1 and ts > 100000
select a.ts, b.ts from e a join e b on b.rowid = a.rowid + 1 where a.pid = 1
select a.ts, b.ts from e a join e b on a.n = b.n or a.word = b.word where a.pid = 1 and b.cpu = 1
select a.ts, b.ts from e a right join e b on a.n = b.n and a.pid = 1 and b.cpu = 1
select a.ts, b.ts from e a full join thread_state b on a.ts = b.ts + 500 and b.state = 'running'
select a.ts, b.ts from e a cross join e b on a.word = b.word collate nocase where a.pid = 1
select a.ts, b.ts from e a cross join e b on b.pid in (a.cpu, a.n, '1', 1.0) where a.cpu = 1
select a.ts, b.ts from e a cross join e b on b.word in (a.word, a.n, 'a') where a.cpu = 1
select count(*), sum(a.ts - b.ts) from e a, e b where a.pid = 1 and b.cpu = 2
select t.comm, count(*) from e join task t using (pid) group by 1
select ts, (select min(ts) from e b where b.pid = a.pid and b.ts > a.ts) from e a
select ts, (select max(ts) from e b where b.word = a.word and b.ts < a.ts) from e a
select ts, (select min(dur) from thread_state b where b.pid = a.pid) from e a
select ts, (select max(waker_pid) from thread_state b where b.cpu = a.cpu) from e a
select ts, (select n from e b where b.ts < a.ts order by ts desc limit 1 offset 2) from e a
select ts, (select ts from e b where b.word = a.n order by ts desc limit 1) from e a
select ts, (select count(*) from e b where b.cpu = a.cpu group by n order by 1 desc) from e a
select ts from e a where not exists (select 1 from e b where b.n = a.n and b.ts > a.ts)
select ts, lag(ts) over (partition by pid order by ts) from e
with recursive r(ts) as (select 0 union all select (select min(ts) from e where e.ts > r.ts + 9000)
    from r where ts is not null) select * from r
with recursive r(pid) as (select 1 union select waker_pid from thread_state join r using (pid))
    select * from r
select e.ts, s.ts from e join thread_state s on e.ts between s.ts and s.ts + s.dur
select e.ts, s.ts from e left join thread_state s on s.cpu = e.cpu and e.ts >= s.ts
    and e.ts < (s.dur + s.ts)
select a.ts, b.ts, a.ts + a.dur > 9000 from thread_state a join thread_state b on a.cpu = b.cpu
    and a.ts < b.ts + b.dur and b.ts < a.ts + a.dur
select e.ts, s.ts from e left join thread_state s on e.ts between s.ts and s.ts + s.dur * 2
select e.ts, s.ts from e left join thread_state s on s.ts + s.dur + 900 > e.ts and s.ts < e.ts
select e.ts, s.ts from e left join thread_state s on s.ts + s.dur > e.ts - 900 and s.ts < e.ts
select e.ts, s.ts from e left join thread_state s on e.ts between s.ts and s.ts + s.dur = 0
    where e.ts < 9000
select e.ts, s.ts from e left join thread_state s on e.ts not between s.ts and s.ts + s.dur
    where e.ts < 9000
select e.ts, s.ts from e left join thread_state s on not s.ts + s.dur > e.ts where e.ts < 30000
select e.ts, s.ts from e left join thread_state s on s.ts + s.dur > e.ts is not 1 where e.ts < 30000
select e.ts, s.ts from e left join thread_state s on s.ts + s.dur > e.ts or s.pid = 1
    where e.ts > 280000
select e.ts, s.ts from e left join thread_state s on 0 between 0 and s.ts + s.dur > e.ts
    where e.ts < 30000
select ts, (select count(*) from thread_state where ts <= a.ts and ts + dur > a.ts) from e a
select ts, (select count(*) from thread_state s where s.ts + s.dur < a.word) from e a
select ts, (select count(*) from thread_state s where a.word < s.ts + s.dur) from e a
select ts, (select ts from thread_state s where s.pid = a.pid and s.ts <= a.ts
    and s.ts + s.dur >= a.ts order by s.ts desc limit 1) from e a
with c as (select ts, 5000 as dur from e) select a.ts,
    (select count(*) from c where ts <= a.ts and ts + dur > a.ts) from thread_state a
with c as (select ts + 7000 as ts, dur, cpu from thread_state) select e.ts, c.ts from e
    left join c on c.cpu = e.cpu and e.ts between c.ts and c.ts + c.dur
with c as (select x.ts, y.dur from thread_state x join thread_state y on y.ts = x.ts + x.dur)
    select e.ts, c.ts from e left join c on e.ts between c.ts and c.ts + c.dur
with c as (select * from thread_state where state = 'running') select * from c a join c b
    on a.cpu < b.cpu and a.ts < b.ts + b.dur and b.ts < a.ts + a.dur
select ts, (select count(*) from thread_state b where b.ts >= a.ts and b.ts + b.dur <= a.ts + a.dur)
    from thread_state a
select a.ts, b.ts from thread_state a left join thread_state b on b.ts + b.dur = a.ts
select e.ts, s.ts from e left join thread_state s on s.ts + s.dur between e.ts and e.ts + 5000
select e.ts, s.ts from e left join thread_state s on e.ts between s.ts + s.dur and s.ts + 5000
select e.ts, s.ts from e left join thread_state s on s.pid = e.pid and s.ts < e.ts
    where s.ts + s.dur > e.ts or s.ts is null
select e.ts, s.ts from e full join thread_state s on s.ts < e.ts and s.ts + s.dur > e.ts + 9000
with c as (select ts as end from e) select end, ts from c, thread_state where ts < end
    and ts + dur > 9000 + end
with c as (select x.ts, y.dur, y.ts as ts2, x.dur as dur2 from thread_state x join thread_state y
    on y.ts = x.ts + 2000), d as (select ts2 as ts, dur2 as dur from c where ts + dur > 200000)
    select * from d where ts + dur > 100000
select a.ts, b.ts from e a join e b on b.ts > a.ts and b.ts - a.ts < 6000
select a.ts, b.ts from e a left join e b on b.ts - a.ts between -2000 and 4 * 1e3
select a.ts, b.ts from e a left join e b on abs(a.ts - b.ts) <= 4000 and 0 < (a.ts - b.ts)
select a.ts, b.ts from e a left join e b on abs(a.ts - b.ts) > 290000
select a.ts, b.ts from e a left join e b on a.ts - b.ts = 2000 - 4000
select a.ts, b.ts from e a left join e b on b.ts - a.n < 9000 where a.ts < 50000
select a.ts, b.ts from e a left join e b on b.ts - a.word < 9000 and b.ts - a.ts < '1'
select ts from e where ts - 5000 < 9000.5 or 200000.5 - ts < -90000
select count(*) from thread_state a left join e b on a.ts + a.dur < 9000
select count(*) from thread_state a left join task b on (a.ts - 5000 < 9000)
select count(*) from thread_state a full join task b on ts + dur < 9000 and a.pid = b.pid
select count(*) from thread_state a right join e b on b.ts - 5000 < 9000 and a.ts + a.dur < 9000
select count(*) from e a join e c using (pid) left join task b on abs(a.ts - c.ts) < 9000
select ts from e where word = 'A' collate nocase or word = 'B' collate nocase
select ts from e where word in (select 'A' collate nocase)
select ts from e where (word, cpu) in (select 'A' collate nocase, 1)
select ts from e where ((word, cpu)) in (select n, cpu from e)
select big from e union all select n from e
with c as (select count(*) as n from e) select * from c a, c b
select 'x.ts + x.dur > 1', ts + dur > 9000 /* ts + dur > 1 */ from thread_state where ts + dur > 1e5
""".replace("\n    ", " ").strip().splitlines()


def busy(switches, others=True):
    """Tasks that wake each other on three CPUs, with an event `e` and a counter among them."""
    chance, trace = random.Random(SEED), Scheduler({pid: f"t{pid}" for pid in range(1, 7)}, cpus=3)
    for at in range(2, 2 * switches, 2):
        cpu = chance.randrange(3)
        pid = chance.choice([pid for pid in range(1, 7) if pid not in trace.current])
        trace.wake(at - 1, cpu, pid, cpu, names=["waking"])
        trace.switch(at, cpu, pid)
        if others:
            trace.event(at + 0.5, cpu, "test:e", ["s64 n", "__data_loc char[] word", "u64 big"],
                        n=chance.choice(NUMBERS), word=chance.choice(TEXTS),
                        big=chance.choice(NUMBERS) % 2 ** 64)
            trace.marker(at + 0.6, cpu, f"C|{pid}|c|{chance.choice([-2, -1, 0, 1, 7, 2 ** 53])}")
    return trace


def plain_copy(flyrec, path):
    plain = sqlite3.connect(":memory:")
    plain.execute("pragma automatic_index = off")
    for table in ("e", "thread_state", "counter", "task"):
        columns, data = results(flyrec, f"pragma table_info({table}); select * from {table}", path)
        assert len(data) > 5
        plain.execute(f"create table {table}"
                      f"({', '.join(one['name'] + ' ' + one['type'] for one in columns)})")
        plain.executemany(f"insert into {table} values ({', '.join('?' * len(columns))})",
                          [[value - (value >> 63 << 64) if name == "big" else value
                            for name, value in row.items()] for row in data])
    return plain


def checker(flyrec, path):
    plain = plain_copy(flyrec, path)

    def check(queries):
        for query, found in zip(queries, results(flyrec, ";\n".join(queries), path), strict=True):
            ours, theirs = [tuple(row.values()) for row in found], plain.execute(query).fetchall()
            if "order by" not in query.rsplit(")")[-1]:
                ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
            assert ours == theirs, query
    return check


@pytest.fixture(scope="module")
def check(flyrec, tmp_path_factory):
    return checker(flyrec, busy(150).write(tmp_path_factory.mktemp("plans") / "t.dat"))


def test_random_statements(flyrec, tmp_path):
    sql = RandomSql(random.Random(SEED))
    checker(flyrec, busy(16).write(tmp_path / "t.dat"))([sql.statement() for _ in range(400)])


def test_queries_of_many_shapes(check):
    check(QUERIES)


def test_conditions_on_constants(check):
    chance, queries = random.Random(SEED), []
    for column in COLUMNS * 4:
        conditions = [f"{column} {chance.choice(COMPARISONS)} {chance.choice(VALUES)}"
                      for _ in range(3)]
        conditions += [f"{column} in ({', '.join(chance.sample(VALUES, 6))})",
                       f"{column} between {chance.choice(VALUES)} and {chance.choice(VALUES)}"]
        queries += [f"select count(*), sum(ts) from {column.split('.')[0]} where {condition}"
                    for condition in conditions]
    check(queries)


def test_conditions_on_values_of_every_type(check):
    """All but the first value are looked up in an index."""
    values = " union all ".join(f"select {value} as v" for value in VALUES)
    check([f"select quote(v), (select count(*) || ' ' || total(ts) from {column.split('.')[0]} "
           f"where {column} {comparison} v) from ({values})"
           for column, comparison in itertools.product(COLUMNS, ["=", "is", "<", ">="])])


def test_joins_of_columns_of_every_type(check):
    pairs = itertools.product(["e.n", "e.word", "counter.value", "thread_state.cpu"], repeat=2)
    check([f"select count(*), total(a.ts - 2 * b.ts) from {left.split('.')[0]} a cross join "
           f"{right.split('.')[0]} b on b.{right.split('.')[1]} {comparison} a.{left.split('.')[1]}"
           for (left, right), comparison in itertools.product(pairs, ["=", "is", ">"])])


def test_a_view_keeps_its_collation_and_its_hints(flyrec, tmp_path):
    path = busy(50).write(tmp_path / "t.dat")
    for view, query in {
        "select 'A' collate nocase": "select count(*) from e where word in v",
        "select x.ts as ts2, y.ts, y.dur as dur2, x.dur from thread_state x, thread_state y "
        "where x.pid = y.pid and x.ts + y.dur > 50000":
            "select count(*) from v where ts + dur > 9000",
    }.items():
        plain = plain_copy(flyrec, path)
        plain.execute(f"create view v as {view}")
        assert rows(flyrec, f";create view v as {view}; {query}", path) == list(
            plain.execute(query))


def test_times_before_zero(flyrec, tmp_path):
    path = busy(50).write(tmp_path / "t.dat")
    for table, condition in itertools.product(
            ["e", "thread_state"], ["ts < 100", "ts between 0 and 9000", "ts > -9000"]):
        [(found, expected)] = rows(
            flyrec, f"select (select count(*) from {table} where {condition}), sum({condition}) "
            f"from {table}", "--ts-offset", "-50000", path)
        assert found == expected > 0


SWITCHES = 40000
RUNS = "select ts, dur, cpu, pid from thread_state where state = 'running'"
JOINS = {
    "equal": "select count(*) from sched_switch a join sched_waking b on b.ts = a.ts - 1000",
    "next": "select count((select min(ts) from sched_switch s where next_pid = w.field_pid "
            "and s.ts > w.ts)) from sched_waking w",
    "last": "select count((select ts from sched_waking w where field_pid = s.next_pid "
            "and w.ts < s.ts order by ts desc limit 1)) from sched_switch s",
    "list": "select count(*) from sched_switch a cross join sched_waking b "
            "on b.ts in (a.ts - 1000, a.ts)",
    "either": "select count(*) from sched_switch a join sched_waking b "
              "on b.ts = a.ts - 1000 or b.ts = a.ts",
    "recursive": "with recursive r(ts) as (select 2000 union all select s.ts from r "
                 "join sched_switch s on s.ts = r.ts + 2000) select count(*) from r",
    "within": "select count(*) from thread_state s join sched_waking w on w.pid = s.pid "
              "and w.ts between s.ts and s.ts + s.dur where state = 'running'",
    "around": "select count(s.ts) from sched_waking w left join thread_state s on s.cpu = w.cpu "
              "and state = 'running' and w.ts between s.ts and s.ts + s.dur",
    "difference": "select count(*) from sched_waking w join sched_switch s on s.cpu = w.cpu "
                  "and s.ts > w.ts and s.ts - w.ts < 2000",
    "distance": "select count(*) from sched_waking w left join sched_switch s "
                "on abs(s.ts - w.ts) < 1.5e3 where s.ts > w.ts + 0 is 1",
    "limited": "select count(*) from sched_waking w join sched_switch s on s.next_pid = field_pid "
               "and s.ts between w.ts and w.ts + 1000 where s.ts > 1 * 1e3 and s.ts < 9 * 1e9",
    "four": "select count(*) from task t join sched_waking w on w.field_pid = t.pid "
            "join sched_switch s on s.next_pid = t.pid and s.ts between w.ts and w.ts + 1000 "
            "join thread_state r on r.pid = s.next_pid and r.ts = s.ts and state = 'running'",
    "chain": "select count(*) from sched_waking c, sched_switch b, sched_waking a "
             "where b.ts between a.ts and a.ts + 1000 and c.ts between b.ts and b.ts + 1000",
    "inside": "select count(nullif((select count(*) from thread_state b where b.cpu = a.cpu and "
              "b.ts >= a.ts and b.ts + b.dur <= a.ts + a.dur), 0)) from thread_state a "
              "where state = 'running'",
    "overlap": "select count(*) from thread_state a join thread_state b on a.cpu = b.cpu "
               "and a.ts < b.ts + b.dur and b.ts < a.ts + a.dur "
               "where a.state = 'running' and b.state = 'running'",
    "mean": "select count(*) from thread_state s join (select pid, avg(dur) as mean from "
            "thread_state group by pid) using (pid) where state = 'running' and mean > 0",
    "overlap-with": f"with r as ({RUNS}) select count(*) from r a join r b on a.cpu = b.cpu "
                    "and a.ts < b.ts + b.dur and b.ts < a.ts + a.dur",
    "around-view": f"create view r as {RUNS}; create view v as select (select r.ts from r where "
                   "r.cpu = w.cpu and w.ts >= r.ts and r.ts + r.dur > w.ts) as ts "
                   "from sched_waking w; select count(ts) from v",
}


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    return busy(SWITCHES, others=False).write(tmp_path_factory.mktemp("plans") / "long.dat")


@pytest.mark.parametrize("name", JOINS)
def test_a_join_is_not_quadratic(fast_flyrec, long_trace, name):
    """Each takes a twentieth of a second of CPU time, and over ten without its index."""
    before = os.times().children_user
    [(count,)] = rows(fast_flyrec, JOINS[name], long_trace)
    assert SWITCHES - 5 <= count < SWITCHES and os.times().children_user - before < 3


def test_memory_is_bounded_and_the_rest_leaves_no_file(fast_flyrec, shared, tmp_path, monkeypatch):
    path = shared / "traces/bench/sched.dat"
    query = ("select count(*), sum(n) from (select count(*) n, max(ts), max(state), max(cut), "
             "max(waker_comm), max(dur), max(cpu) from thread_state group by comm, pid) "
             "union all select count(distinct comm || pid), count(*) from thread_state")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    text, peak = measured(fast_flyrec, "query", "--csv", query, path)
    _, grouped, plain = text.splitlines()
    assert grouped == plain and peak < 200 << 20 and not list(tmp_path.iterdir())
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    assert "set TMPDIR" in fast_flyrec("query", query, path, status=1).stderr
