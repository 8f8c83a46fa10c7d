# SPDX-License-Identifier: MIT
"""Calls of coroutines and greenlets last through their suspensions, and belong to their tasks."""
import itertools
import json
import random
import textwrap

import pytest

from harness.kernel import Kernel
from harness.perfetto import export
from harness.programs import BUILD, ROOT, Program

DEBIAN = "/usr/bin/python3"
OWN = "--python-include", "__main__"
MS = 1000000
VERSIONS = sorted({"3.13", *(path.name for path in BUILD.glob("conda/3.*"))})


class Recorded:
    def __init__(self, record, flyrec, python):
        self.record, self.flyrec, self.python = record, flyrec, python
        self.path = record.folder / "trace.dat"

    def run(self, source, *flags):
        (self.record.folder / "app.py").write_text(textwrap.dedent(source))
        return self.record("--python", *flags, self.python, "app.py", env={
            "PYTHONPATH": str(ROOT / "lib/python"), "PYTHONDONTWRITEBYTECODE": "1"})

    def ask(self, command, *flags):
        return json.loads(self.flyrec(command, "--json", *flags, self.path).stdout)

    def rows(self):
        return {row["name"].removeprefix("__main__."): row
                for row in self.ask("summary", "--rows", "all")["python"]}

    def tree(self):
        """The count of each path of calls."""
        stack, counts = [], {}
        for row in self.ask("summary", "--tree", "--rows", "all")["call_trees"]["python"]:
            stack[row["depth"]:] = [row["name"].removeprefix("__main__.")]
            if row["count"]:
                counts["/".join(stack[1:])] = row["count"]
        return counts

    def slices(self, name):
        """Each as its duration and its parent's name."""
        return export(self.flyrec, self.record.folder, self.path, found=f"""
            select s.dur, ifnull(p.name, '') from slice s left join slice p on p.id = s.parent_id
            where s.name = '{name}' order by s.dur""")["found"]


@pytest.fixture(params=["debian", *VERSIONS])
def app(request, record, flyrec):
    if request.param == "debian":
        return Recorded(record, flyrec, DEBIAN)
    python = BUILD / "conda" / request.param / "bin/python"
    if not python.exists():
        pytest.skip("no Python 3.13: scripts/test installs it with micromamba")
    return Recorded(record, flyrec, python)


@pytest.fixture
def green(app):
    if Program(app.python)("-c", "import gevent", status=None).returncode:
        pytest.skip("this Python has no gevent")
    return app


SERVICE = """
    import asyncio, time, flyrec
    def parse(): pass
    async def slow_query():
        await asyncio.sleep(0.3)
        parse()
    async def quick_query(): await asyncio.sleep(0.003)
    async def handle(i):
        with flyrec.span("request"):
            await (slow_query() if i % 10 == 9 else quick_query())
    async def main(): await asyncio.gather(*map(handle, range(50)))
    asyncio.run(main())"""


def test_a_coroutine_is_one_call_of_its_task(app):
    app.run(SERVICE, *OWN)
    rows = app.rows()
    slow = rows["slow_query"]
    assert slow["count"] == 5 and slow["total"] >= slow["own"] >= slow["suspended"] >= 5 * 299 * MS
    assert rows["handle"]["own"] < rows["handle"]["total"] - 5 * 299 * MS
    assert app.tree() == {"<module>": 1, "main": 1, "handle": 50, "handle/quick_query": 45,
                          "handle/slow_query": 5, "handle/slow_query/parse": 5}
    slices = app.slices("slow_query")
    assert {parent for _, parent in slices} == {"handle"}
    assert sum(duration for duration, _ in slices) == slow["total"]


def test_explain_follows_awaits(app):
    app.run(SERVICE, "--python-include", "__main__,asyncio,selectors")
    assert "slow_query" in list(app.rows())[:10]
    for subject in "handle", "request":
        found = app.ask("explain", "--span", subject)
        assert [(call["name"], call["count"]) for call in found["awaits"]["calls"]] == [
            ("__main__.slow_query", 1), ("asyncio.tasks.sleep", 1)]
        assert 299 * MS <= found["awaits"]["suspended"] <= found["subject"]["total"]
        calls = {call["name"]: call for call in found["calls"]}
        assert calls["asyncio.tasks.sleep"]["count"] == calls.get("request", {"count": 1})["count"]
        assert not [name for name in calls if "select" in name]
        assert "mostly in __main__.slow_query > asyncio.tasks.sleep." in found["sentence"]


def retime(app):
    """Replaces the trace by one with exact times, so that no stall of this machine shows in it.

    Events are 1 ns apart. blocks() takes a second, and so does idles(), whose events are left out.
    """
    trace, formats, strings, ts = Kernel(), {}, {}, 0
    types = {"name": "const char *", "module": "const char *", "file": "const char *",
             "line": "u32", "key": "u64", "token": "u64"}
    for line in app.flyrec("export", "--format", "jsonl", app.path).stdout.splitlines():
        event = json.loads(line)
        kind, name = event["event"], event["fields"]["name"]
        if "file" in event["fields"]:
            event["fields"]["file"] = "app.py"  # Not every kind of event exports it as text.
        fields = {key: strings.setdefault(value, len(strings) + 1)
                  if "char" in types[key] else value
                  for key, value in event["fields"].items() if key in types}
        if kind not in formats:
            formats[kind] = trace.add_format(
                "flyrec", kind, [f"{types[key]} {key}" for key in fields], '""')
        ts += 1000 * MS if kind == "py_return" and name in ("blocks", "idles") else 1
        if name != "idles":
            trace.add({ts: formats[kind](1, **fields)})
    trace.strings.update({number: text for text, number in strings.items()})
    trace.write(app.path)


# After all have settled, the loop idles for a second, and then go() returns.
AWAITERS = """
        import asyncio, flyrec
        from asyncio import create_task, gather, sleep
        def idles(): pass
        def blocks(): pass
        def soon(*calls):
            for call in calls:
                asyncio.get_running_loop().call_soon(call)
        def go(): return event.wait()
        async def settle():
            for _ in range(20):
                await sleep(0)
        async def query(): await go()
        async def slow(): await query()
        async def quick(): await sleep(0)
        async def run(*coroutines):
            global event
            event = asyncio.Event()
            tasks = gather(*coroutines)
            await settle()
            soon(idles, event.set)
            await tasks
"""


def test_explain_follows_the_task_that_ended_last(app):
    app.run(AWAITERS + """
        async def rival(): await go()
        async def gathers(): await gather(slow(), quick())
        async def waits(): await asyncio.wait([create_task(slow()), create_task(quick())])
        async def limits(): await asyncio.wait_for(slow(), 100)
        async def joins(): await create_task(slow())
        async def groups():
            if not hasattr(asyncio, "TaskGroup"):
                return await gather(slow())
            async with asyncio.TaskGroup() as group:
                group.create_task(slow()), group.create_task(quick())
        @flyrec.span("decorated")
        async def wrapped(): await gather(slow())
        async def nests(): await gather(joins(), quick())
        async def forgets():
            task = create_task(quick())
            await go()
        async def spans():
            with flyrec.span("outermost"):
                await gather(slow())
        async def late(): await gather(rival())
        asyncio.run(run(gathers(), waits(), limits(), joins(), groups(), wrapped(), nests(),
                        forgets(), spans(), late(), late(), late()))""", *OWN)
    retime(app)

    def awaited(subject):
        awaits = app.ask("explain", "--span", subject)["awaits"]
        assert awaits["meanwhile"] != "__main__.<module>" and "loop_held" not in awaits
        assert all(call["count"] == 1 and call["suspended"] <= awaits["suspended"] + 1000
                   for call in awaits["calls"])
        return [call["name"].removeprefix("__main__.") for call in awaits["calls"]]

    for subject in "gathers", "waits", "limits", "joins", "groups", "outermost":
        assert awaited(subject) == ["slow", "query"], subject
    assert awaited("decorated") == ["wrapped", "slow", "query"]
    assert awaited("nests") == ["joins", "slow", "query"]
    assert awaited("forgets") == []


@pytest.mark.parametrize("modules", ["__main__", "__main__,asyncio,selectors"])
def test_explain_says_what_held_the_loop_after_a_task_ended(record, flyrec, modules):
    app = Recorded(record, flyrec, DEBIAN)
    app.run(AWAITERS + """
        async def child(*after):
            await go()
            soon(*after)
        async def held(): await gather(child(blocks, blocks))
        async def nests(): await gather(held())
        async def after_idling():
            later = asyncio.Event()
            create_task(child(idles, later.set))
            await later.wait()
        async def after_iterating():
            later = asyncio.Event()
            create_task(child(blocks))
            others.append(later)
            await later.wait()
        async def iterates():
            await go(), await settle()
            others[0].set()
        others = []
        for coroutines in [nests()], [after_idling()], [after_iterating(), iterates()]:
            asyncio.run(run(*coroutines))""", "--python-include", modules)
    retime(app)
    for subject in "held", "nests":
        found = app.ask("explain", "--span", subject)
        awaits = found["awaits"]
        assert "__main__.child" in [call["name"] for call in awaits["calls"]]
        assert (awaits["loop_held"] // MS, awaits["loop_holder"]) == (2000, "__main__.blocks")
        assert "event loop was held for 2.00 s, longest by __main__.blocks." in found["sentence"]
    for subject in "after_idling", "after_iterating":
        awaits = app.ask("explain", "--span", subject)["awaits"]
        assert "__main__.child" not in [call["name"] for call in awaits["calls"]], subject
        assert "loop_held" not in awaits


def test_explain_tells_tasks_apart_by_their_spans_alone(flyrec, tmp_path):
    trace = Kernel()
    begin, end = (trace.add_format("flyrec", name, ["const char * name", "u64 token"], '""')
                  for name in ("span_begin", "span_end"))
    events = {}
    for task, times in enumerate([(100, 130, 280, 310), (101, 131, 181, 211),
                                  (102, 132, 232, 262)], 1):
        for ts, kind, name in zip(times, (begin, begin, end, end), (1, 2, 2, 1)):
            events[ts] = kind(1, name=name, token=name << 32 | task)
    trace.add(dict(sorted(events.items())))
    path = trace.write(tmp_path / "a.dat")

    def calls(*flags):
        found = json.loads(flyrec("explain", "--json", *flags, path).stdout)
        return {call["name"]: (call["count"], call["own"]) for call in found["calls"]}

    assert calls("--span", "a") == {"b": (1, 150), "a": (1, 60)}
    assert calls("--span", "a", "--from", "120ns") == {"b": (1, 150)}
    assert calls("--task", "1") == {"b": (3, 150), "a": (3, 32 + 3 * 30)}


def test_explain_names_the_task_that_blocks_the_loop(app):
    app.run("""
        import asyncio, time
        async def victim(): await asyncio.sleep(0)
        async def blocker(): time.sleep(0.2)
        async def main(): await asyncio.gather(victim(), blocker())
        asyncio.run(main())""", *OWN)
    awaits = app.ask("explain", "--span", "victim")["awaits"]
    assert awaits["meanwhile"] == "__main__.blocker" and awaits["meanwhile_own"] >= 200 * MS


def test_generators_cancellation_and_a_task_that_never_ends(app):
    app.run("""
        import asyncio, os, time
        def numbers():
            yield 1
            yield 2
        async def rows():
            for _ in range(2):
                await asyncio.sleep(0.02)
                yield 1
        def cleanup(): pass
        async def inner():
            try:
                await asyncio.sleep(1000)
            finally:
                await asyncio.sleep(0)
                cleanup()
        async def cancelled(): await inner()
        async def forever(): await asyncio.sleep(1000)
        async def main():
            tasks = asyncio.create_task(cancelled()), asyncio.create_task(forever())
            for _ in numbers():
                time.sleep(0.01)
            async for _ in rows():
                time.sleep(0.01)
            tasks[0].cancel()
            await asyncio.wait(tasks[:1])
            os._exit(0)
        asyncio.run(main())""", *OWN)
    assert app.tree() == {"<module>": 1, "main": 1, "main/numbers": 3, "main/rows": 3, "forever": 1,
                          "cancelled": 1, "cancelled/inner": 1, "cancelled/inner/cleanup": 1}
    rows = app.rows()
    assert rows["main"]["own"] >= 40 * MS and "suspended" not in rows["numbers"]
    assert rows["rows"]["total"] >= 39 * MS and rows["inner"]["total"] >= 39 * MS
    assert {name for name, row in rows.items() if "unfinished" in row} == {
        "<module>", "main", "forever"}
    assert rows["forever"]["suspended"] >= 39 * MS
    assert app.ask("explain", "--span", "forever")["awaits"]["suspended"] >= 39 * MS


@pytest.mark.parametrize("flags, expected", [
    (["--python-min-duration", "200ms"], 5), (["--python-depth", "2"], None)])
def test_choosing_calls_leaves_none_open(app, flags, expected):
    app.run(SERVICE, *OWN, *flags)
    rows = app.rows()
    assert rows["handle"]["count"] == 50 and rows.get("slow_query", {}).get("count") == expected
    assert not [row for row in rows.values() if "unfinished" in row]


def test_many_coroutines_that_resume_in_any_order(app):
    app.run("""
        import random, types
        @types.coroutine
        def pause(): yield
        async def work(): await pause(), await pause()
        coroutines = [work() for _ in range(1000)]
        for step in range(3):
            random.Random(step).shuffle(coroutines)
            for coroutine in coroutines:
                try: coroutine.send(None)
                except StopIteration: pass""", *OWN)
    rows = app.rows()
    assert (rows["work"]["count"], rows["pause"]["count"]) == (1000, 2000)
    assert not [row for row in rows.values() if "unfinished" in row]


def test_greenlets_keep_their_own_stacks(green):
    green.run("""
        import gevent
        def after(): pass
        def wait(seconds): gevent.sleep(seconds), after()
        def brief(): wait(0.01)
        def lengthy(): wait(0.5)
        def main(): gevent.joinall(list(map(gevent.spawn, (brief, lengthy, brief)))), after()
        main()""", *OWN)
    rows = green.rows()
    assert rows["lengthy"]["max"] >= 490 * MS and rows["brief"]["max"] < rows["lengthy"]["max"]
    assert green.tree() == {
        "<module>": 1, "<module>/main": 1, "<module>/main/after": 1, "brief": 2, "brief/wait": 2,
        "brief/wait/after": 2, "lengthy": 1, "lengthy/wait": 1, "lengthy/wait/after": 1}
    assert green.slices("wait")[-1] == [rows["wait"]["max"], "lengthy"]


def test_a_greenlet_is_suspended_though_no_other_makes_a_call(green):
    green.run("""
        import threading, time
        def on_early_thread():
            imported.wait()
            gevent.spawn(lambda: gevent.sleep(0.05)).join()
        imported, early = threading.Event(), threading.Thread(target=on_early_thread)
        early.start()
        import gevent, greenlet
        from greenlet import gettrace, settrace
        imported.set(), early.join()
        def alone(): gevent.sleep(0.05)
        def blocks(): time.sleep(0.05)
        def traced():
            assert gettrace() is None and settrace(tracer) is None and gettrace() is tracer
            gevent.sleep(0.05)
            assert settrace(None) is tracer and events == ["switch"] * 2
        def untraced(): gevent.sleep(0.05)
        def after_failure(): gevent.sleep(0.05)
        events = []
        def tracer(event, greenlets): events.append(event)
        for function in alone, blocks, traced, untraced:
            gevent.spawn(function).get()
        settrace(divmod)
        try:
            greenlet.greenlet(int).switch()
        except TypeError:
            assert gettrace() is None
            after_failure()""", *OWN)
    rows = {name.rpartition(".")[2]: row for name, row in green.rows().items()}
    for name in "<lambda>", "alone", "traced", "untraced", "after_failure":
        assert rows[name]["suspended"] > 0, name
    assert not rows["blocks"].get("suspended")


def test_events_in_any_order_are_read_safely(flyrec, tmp_path):
    trace, chance, numbers = Kernel(), random.Random(18), itertools.count(5)
    fields = ["const char * name", "const char * module", "const char * file", "u32 line"]
    suspend, resume, task = (trace.add_format("flyrec", name, [*fields, "u64 key"], '""')
                             for name in ("py_suspend", "py_resume", "py_task"))
    plain = [trace.add_format("flyrec", name, fields[:1], '""')
             for name in ("py_displaced", "thread_end")]
    kinds = [trace.call, trace.back, suspend, resume] * 20 + [task] * 10 + plain

    def event():
        kind, pid, name = chance.choice(kinds), chance.randint(1, 3), chance.randint(1, 2)
        key = {"key": chance.randint(0, 40)} if kind in (suspend, resume) else {}
        if kind is task:
            number = next(numbers) - chance.randint(0, 2)
            key = {"key": number - chance.randint(0, 3) << 32 | number}
        return kind(pid, name=name, **key)

    trace.add({ts: event() for ts in range(1, 5000)})
    path = trace.write(tmp_path / "a.dat")
    rows = json.loads(flyrec("summary", "--json", "--tree", path).stdout)["python"]
    assert rows and all(row["max"] < 5000 for row in rows)
    explained = json.loads(flyrec("explain", "--json", "--span", rows[0]["name"], path).stdout)
    assert explained["subject"]["name"] == rows[0]["name"]
    flyrec("export", "--format", "perfetto", "-o", tmp_path / "a.pftrace", path)
