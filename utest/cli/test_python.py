# SPDX-License-Identifier: MIT
"""`record --python` and the package flyrec, on Debian's Python and on conda-forge's 3.13.

`scripts/conda-python 3.9 python=3.9` adds another version.
"""
import json
import os
import re
import runpy
import shutil
import signal
import textwrap
from collections import defaultdict
from pathlib import Path

import pytest

from harness.applications import added_ends, call_paths, stop_script, verdict
from harness.perfetto import export
from harness.programs import BUILD, ROOT, Program

DEBIAN = Path("/usr/bin/python3")
VERSIONS = sorted({"3.13", *(path.name for path in BUILD.glob("conda/3.*"))})
OWN = "--python-include", "__main__"


@pytest.fixture(params=[DEBIAN, *(BUILD / "conda" / name / "bin/python" for name in VERSIONS)],
                ids=["debian", *VERSIONS])
def python(request):
    if not request.param.exists():
        pytest.skip("no Python 3.13: scripts/test installs it with micromamba")
    return request.param


@pytest.fixture
def run(record, python):
    def run(source, *flags, **keywords):
        (record.folder / "app.py").write_text(textwrap.dedent(source).lstrip("\n"))
        return record("--python", *flags, python, "app.py", **keywords)
    return run


def minor(python):
    return int(Program(python)("--version").stdout.split(".")[1])


def paths(record, **keywords):
    """Of a program with one thread, below its module."""
    (only,) = call_paths(record.events(), **keywords).values()
    return [path.partition("/")[2] for path in only if "/" in path]


FIB = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\n"


def test_what_an_event_says(run, record, python):
    result = run("""
        import os
        class Shape:
            def area(self): pass
        Shape().area()
        print(os.getpid())""")
    events = record.events()
    name = "Shape.area" if minor(python) >= 11 else "area"
    area = f"{name} module=__main__ file={record.folder}/app.py line=3"
    assert [(e.name, e.pid) for e in events if e.text == area] == [
        (kind, result.stdout.strip()) for kind in ("py_call", "py_return")]
    call_paths(events)
    assert not [e for e in events if re.search("sitecustomize|flyrec|module=site ", e.text)]


def test_a_long_run_is_complete_though_the_recorder_is_slow(run):
    assert verdict(run(FIB + "fib(25)", *OWN, "-b", "64")) == (2 * 242785 + 2, 0)


def test_a_recorder_that_has_stopped_costs_one_wait_and_counted_losses(run, record, fast_flyrec):
    source = (f"import os\n{FIB}pid = os.getppid()\nos.system(f{stop_script('{pid}')!r})\n"
              f"fib(24); os.kill(pid, {signal.SIGCONT.value})")
    stored, lost = verdict(run(source, *OWN))
    stored -= added_ends(fast_flyrec, record.folder / "trace.dat")
    assert stored + lost == 2 * 150049 + 2 and lost > 100000


@pytest.mark.parametrize("hook", ["profile", "trace"])
def test_calls_pair_up(run, record, hook):
    run("""
        import asyncio
        def fail(): raise KeyError
        def through(): fail()
        def numbers():
            try:
                yield 1
                yield 2
            finally:
                leaf()
        def leaf(): pass
        async def task():
            await asyncio.sleep(0)
            leaf()
        try:
            through()
        except KeyError:
            pass
        first = numbers()
        next(first), next(first), first.close()
        asyncio.run(task())""", *OWN, "--python-hook", hook)
    assert paths(record) == ["through", "through/fail", "numbers", "numbers", "numbers",
                             "numbers/leaf", "task", "task/leaf"]


def test_threads_and_processes(run, record):
    result = run("""
        import _thread, multiprocessing, os, subprocess, sys, threading
        def leaf(): pass
        def work(done=None):
            for _ in range(1000):
                leaf()
            os.write(1, b"%d\\n" % threading.get_native_id())
            done and done.set()
        if sys.argv[1:]:
            work()
            os._exit(0)
        if __name__ == "__main__":
            for way in "fork", "spawn":
                child = multiprocessing.get_context(way).Process(target=work)
                child.start(), child.join()
            subprocess.run([sys.executable, __file__, "child"])
            threads = [threading.Thread(target=work) for _ in range(3)]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
            done = threading.Event()
            _thread.start_new_thread(work, (done,)), done.wait()""", *OWN)
    leaves = {tid: sum(path.endswith("work/leaf") for path in made)
              for tid, made in call_paths(record.events(), may_stay_open=True).items()}
    workers = [int(word) for word in result.stdout.split()]
    assert len(workers) == 7 and verdict(result)[1] == 0
    assert {tid: n for tid, n in leaves.items() if n} == dict.fromkeys(workers, 1000)


def test_threads_are_one_process_in_perfetto(run, record, flyrec):
    result = run("""
        import os, threading
        def work(): pass
        for _ in range(2):
            thread = threading.Thread(target=work)
            thread.start(), thread.join()
        print(os.getpid())""", *OWN)
    found = export(flyrec, record.folder, record.folder / "trace.dat",
                   pids="select pid from thread join process using (upid) where tid")
    assert found["pids"] == [[int(result.stdout)]] * 3


SURVEY = """
import sys
print(__name__, sys.argv, sys.path, sys.prefix,
      getattr(sys.modules.get("sitecustomize"), "MINE", 0),
      sorted(set(sys.modules) - {"_flyrec", "atexit"}))
def fail(): raise ValueError("on purpose")
fail() if sys.argv[1] == "fail" else sys.exit(7)
"""


def test_the_program_behaves_as_it_does_alone(record, python):
    folder = record.folder
    (folder / "survey.py").write_text(SURVEY)
    (folder / "own").mkdir()
    (folder / "own/sitecustomize.py").write_text("MINE = 1")
    Program(python)("-m", "venv", "--without-pip", folder / "venv")
    for command, path in [([python, "survey.py", "fail", "-x y"], ""),
                          ([python, "-m", "survey", "exit"], f"{folder}/own"),
                          ([folder / "venv/bin/python", "-c", SURVEY, "fail"], "")]:
        env = {"PYTHONPATH": path}
        alone = Program(command[0])(*command[1:], cwd=folder, env=env, status=None)
        recorded = record("-q", "--python", *command, env=env, status=alone.returncode)
        assert alone.returncode in (1, 7) and alone.stdout.startswith("__main__")
        assert (recorded.stdout, recorded.stderr) == (alone.stdout, alone.stderr)
        assert "<module> module=__main__" in record.report()


NESTED = """
    import json, time
    def leaf(): json.dumps(len([]))
    def slow(): time.sleep(0.3), leaf()
    def outer(): leaf(), slow(), [].append(1)
    outer()"""


@pytest.mark.parametrize("flags, expected", [
    (["--python-depth", "3"], "outer outer/leaf outer/slow"),
    (["--python-min-duration", "250ms"], "outer outer/slow"),
    (["--python-c-calls", "--python-exclude", "time"],
     "outer outer/leaf outer/leaf/len outer/slow outer/slow/leaf outer/slow/leaf/len "
     "outer/list.append"),
], ids=["depth", "duration", "c-calls"])
def test_choosing_calls(run, record, flags, expected):
    run(NESTED, *OWN, *flags)
    assert [path for path in paths(record) if "__import__" not in path] == expected.split()
    took = [float(event.ts) for event in record.events() if event.text.startswith("slow ")]
    assert took[1] - took[0] >= 0.3


def test_choosing_modules(run, record):
    run(NESTED, "--python-include", "json, __m?in__", "--python-exclude", "json.[ds]*")
    assert {re.search(r"module=(\S+)", text)[1] for text in record.texts("py_call")} == {
        "__main__", "json", "json.encoder"}


def test_a_module_that_is_run_is_the_first_level(record, python):
    (record.folder / "app.py").write_text("def inner(): pass\ndef outer(): inner()\nouter()")
    record("--python", "--python-depth", "2", python, "-m", "app")
    assert [text.split()[0] for text in record.texts("py_call") if "=__main__" in text] == [
        "<module>", "outer"]


def test_modules_that_match_nothing(record):
    (record.folder / "app.py").write_text("pass")
    assert "matched no call" in record("--python", "--python-include=app", DEBIAN, "app.py").stderr
    assert "matched" not in record("--python", *OWN, "--python-min-duration=9s", DEBIAN,
                                   "app.py").stderr


WAITING = """
def short(): pass
def wait(): print(flush=True), input()
short(), wait()"""


@pytest.mark.parametrize("flags", [[], ["--last", "1min"]], ids=["plain", "flight"])
def test_a_save_of_an_armed_session_has_the_calls_under_way(record, flyrec, flags):
    name = f"python-{os.getpid()}"
    with record.start("--python", *OWN, "--python-min-duration", "10s", "--session", name,
                      "--armed", *flags, DEBIAN, "-c", WAITING) as recorder:
        assert "Armed" in recorder.stderr.readline()
        flyrec("session", "start", name)
        recorder.stdout.readline()
        flyrec("session", "save", name, "-o", record.folder / "saved.dat")
        recorder.communicate("\n")
    assert [text.split()[0] for text in record.texts("py_call", "saved.dat")] == [
        "<module>", "wait"]
    assert recorder.returncode == 0


def test_stream_and_a_filter(record, flyrec):
    command = "--python", DEBIAN, "-c", "import json"
    record(*command)
    shown = flyrec("report", "-F", 'py_call: module == "__main__"', cwd=record.folder).stdout
    assert re.findall(r"py_\w+: +(.*)", shown) == ["<module> module=__main__ file=<string> line=1"]
    assert re.findall(r"(py_\w+): ", flyrec("stream", *OWN, *command).stdout) == [
        "py_call", "py_return"]


def test_a_hook_that_is_put_back_keeps_recording(run, record):
    result = run("""
        import sys
        def leaf(): pass
        sys.setprofile(sys.getprofile()), sys.settrace(sys.gettrace())
        leaf()""", *OWN)
    assert paths(record) == ["leaf"] and "displaced" not in result.stderr


PROFILED = """
    import cProfile, pstats
    def leaf(): pass
    with cProfile.Profile() as profile:
        leaf()
    print([key[2] for key in pstats.Stats(profile).stats].count("leaf"))"""


def test_a_program_with_a_profiler(run, record, python):
    result = run(PROFILED, *OWN, "--python-hook", "trace")
    assert result.stdout == "1\n" and "leaf" in paths(record) and "displaced" not in result.stderr
    result = run(PROFILED if minor(python) < 12 else "import sys; sys.monitoring.set_events(4, 0)")
    assert "displaced the Python hook" in result.stderr
    assert len(record.texts("py_displaced")) == 1


def test_calls_are_on_the_cpu_that_ran_them(record, python):
    cpus = sorted(os.sched_getaffinity(0))[:4]
    record("--python", python, "-c", "import os\ndef leaf(): pass\n"
           f"for cpu in {cpus}: os.sched_setaffinity(0, [cpu]); leaf()")
    assert [int(event.cpu) for event in record.events() if event.text.startswith("leaf ")] == [
        cpu for cpu in cpus for _ in ("call", "return")]


def test_a_hook_that_is_built_by_hand(record, python):
    home = record.folder / "a home"
    hooks = shutil.copytree(BUILD / "python", home / "lib/flyrec/python",
                            ignore=shutil.ignore_patterns("_flyrec*"))
    (home / "bin").mkdir()
    flyrec = Program(shutil.copy(BUILD / "flyrec", home / "bin"))
    Program(python)(hooks / "build_hook.py", env={"CFLAGS": "-O0"})
    flyrec("record", "--python", python, "-c", "pass", cwd=record.folder, env={"CC": "false"})
    assert "<module> module=__main__" in record.report()


@pytest.mark.parametrize("args, words", [
    (["--python"], "--python needs a command"),
    (["--python-depth", "2", "true"], "need --python"),
    (["--python", "--python-depth", "0", "true"], "--python-depth"),
    (["--python", "--python-include", "src/app.py", "true"], "is a file; name a module"),
    *((["--python", "--python-exclude", typed, "true"], "no module's name")
      for typed in ["json;os", "json|os", "\u201cjson\u201d", "json,\u00a0os", "json.", "^json"]),
    (["--python", "--python-exclude", " ,", "true"], "at least one module"),
    (["--python", "--python-hook", "audit", "true"], "neither profile nor trace"),
    (["--python", "--python-hook=trace", "--python-c-calls", "true"], "calls to C"),
    (["--python", "--python-min-duration", "1min", "true"], "more than 10s"),
])
def test_mistakes(record, args, words):
    assert words in record(*args, status=2).stderr
    assert not os.listdir(record.folder)


def test_a_script_as_the_command(record):
    script = record.folder / "app.py"
    script.write_text(f"#!{DEBIAN}\n")
    for name in "app.py", "./app.py":
        assert f"--python python3 {name}" in record("--python", name, status=2).stderr
    script.chmod(0o755)
    assert verdict(record("--python", *OWN, "./app.py")) == (2, 0)


ANNOTATING = """
import asyncio, inspect, time, flyrec
def hidden(): flyrec.mark("paused")
def pause(): flyrec.disable()
@flyrec.span
def plain(): raise KeyError
@flyrec.span("steps")
def steps(): return (yield 1)
@flyrec.span()
async def stream():
    yield 1
@flyrec.span
async def task():
    async for number in stream():
        flyrec.counter("n", number)
assert inspect.iscoroutinefunction(task) and plain.__name__ == "plain"
flyrec.thread_name("main")
with flyrec.span("all"):
    try:
        plain()
    except KeyError:
        list(steps()), asyncio.run(task())
    flyrec.counter("load", value=0.5)
pause(), hidden(), flyrec.enable()
for _ in range(50):
    before, _, after = time.monotonic_ns(), flyrec.mark("now"), time.monotonic_ns()
    print(before, after), time.sleep(0.002)
"""
SPANS = ["thread_name main", "span_begin all", "span_begin plain", "span_end plain",
         "span_begin steps", "span_end steps", "span_begin task", "span_begin stream",
         "counter n=1", "span_end stream", "span_end task", "counter_real load=0.5",
         "span_end all", "mark paused", *["mark now"] * 50]


OVERLAPPING = """
import asyncio, contextvars, flyrec
shared = flyrec.span("shared")
async def wait(name, n, turn):
    flyrec.mark(f"{name} {n}")
    await turn.wait()
    flyrec.mark(f"{name} {n}")
decorated = flyrec.span("decorated")(wait)
async def fresh(*arguments):
    with flyrec.span("fresh"):
        await wait(*arguments)
async def sharing(*arguments):
    with shared:
        await wait(*arguments)
@flyrec.span("steps")
def steps(n):
    yield flyrec.mark(f"steps {n}")
    flyrec.mark(f"steps {n}")
async def main():
    for name, handler in ("decorated", decorated), ("fresh", fresh), ("shared", sharing):
        turns = [asyncio.Event() for _ in range(3)]
        tasks = [asyncio.create_task(handler(name, n, turns[n])) for n in range(3)]
        await asyncio.sleep(0)
        for n in 1, 0, 2:
            turns[n].set()
            await tasks[n]
with flyrec.span("outer"):
    contextvars.ContextVar("first use").set(1)
    flyrec.span("inner")(int)()
asyncio.run(main())
first, second = steps(0), steps(1)
next(first), next(second), list(first), contextvars.Context().run(list, second)
"""


@pytest.fixture
def package(run):
    """Runs a program that imports the package, whose native part is then the hook."""
    return lambda source: run(source, "--python-include", "nothing", env={
        "PYTHONPATH": str(ROOT / "lib/python"), "PYTHONDONTWRITEBYTECODE": "1"})


def test_spans_of_one_name_that_overlap_keep_their_own_ends(package, record, flyrec):
    package(OVERLAPPING)
    events, edges = record.events(), defaultdict(list)
    for before, event, after in zip(events, events[1:], events[2:]):
        if event.name == "mark":
            edge = after if edges[event.text] else before
            edges[event.text].append(int(edge.ts.replace(".", "")))
    expected = sorted([key.split()[0], begin, end - begin] for key, (begin, end) in edges.items())
    path = record.folder / "trace.dat"
    summary = json.loads(flyrec("summary", "--json", path).stdout)
    rows = {row["name"]: row for row in summary["spans"]}
    for name in "decorated", "fresh", "shared", "steps":
        durations = [duration for other, _, duration in expected if other == name]
        assert rows[name]["count"] == len(durations) and rows[name]["max"] == max(durations)
        if name != "steps":
            assert rows[name]["median"] == sorted(durations)[1]
            assert rows[name]["own"] == rows[name]["total"] == sum(durations)
    assert rows["outer"]["own"] == rows["outer"]["total"] - rows["inner"]["total"]
    assert expected == export(flyrec, record.folder, path, slices="""select name, ts, dur from slice
        where dur and name not in ('outer', 'inner') order by name, ts""")["slices"]


@pytest.mark.parametrize("keeper", ["kept", "cycle"])
def test_an_abandoned_asynchronous_generator_is_closed_once(package, record, keeper):
    result = package(f"""
        import asyncio, gc, flyrec
        kept = []
        @flyrec.span
        async def rows(cycle):
            try:
                yield 1
            finally:
                await asyncio.sleep(0)
                flyrec.mark("cleaned")
                closed.set()
        async def main():
            global closed
            closed, cycle = asyncio.Event(), []
            {keeper}.append(rows(cycle))
            await {keeper}[0].__anext__()
            del cycle
            gc.collect()
            if not kept:
                await asyncio.wait_for(closed.wait(), 60)
        asyncio.run(main())""")
    assert "Error" not in result.stderr
    assert [event.name for event in record.events()] == ["span_begin", "mark", "span_end"]


def test_the_source_tree_alone_says_how_to_install_the_package():
    result = Program(DEBIAN)("-BSc", "import flyrec", status=1,
                             env={"PYTHONPATH": str(ROOT / "lib/python")})
    assert result.stderr.endswith(" -m pip install ./lib/python\n")


def test_the_package(record):
    folder = record.folder
    for part in "python", "annotate", "include", "base":
        shutil.copytree(ROOT / "lib" / part, folder / "lib" / part)
    Program(DEBIAN)("-m", "pip", "install", "-q", "--no-build-isolation", "--no-index", "--target",
                    folder / "site", folder / "lib/python", env={"CFLAGS": "-O0"})
    (folder / "app.py").write_text(ANNOTATING)
    env = {"PYTHONPATH": str(folder / "site")}
    assert not Program(DEBIAN)("app.py", cwd=folder, env=env).stderr
    stamp = runpy.run_path(str(BUILD / "python/flyrec_loader.py"))["stamp_of"](BUILD / "python/src")
    assert stamp.encode() in next(folder.glob("site/_flyrec.*.so")).read_bytes()
    # The reader's build fails in this part of a checkout, as it would without its libraries.
    assert "libzstd-dev" in Program(DEBIAN)("-c", "import flyrec; flyrec.open('trace.dat')",
                                            env=env, status=1).stderr
    for flags in (["--annotations", "-F"], ["--preset", "spans"],
                  ["--python", "--python-include", "__main__,*flyrec"]):
        result = record(*flags, DEBIAN, "app.py", env=env)
        events = record.events()
        assert [f"{e.name} {e.text}" for e in events if e.name[:3] != "py_"] == SPANS
        # Timestamps come from the CPU's own counter, and must agree with the clock.
        times = [int(event.ts.replace(".", "")) for event in events if event.text == "now"]
        for ns, line in zip(times, result.stdout.splitlines()):
            before, after = map(int, line.split())
            assert before - 1000 < ns < after + 1000
    assert paths(record) == ["plain", "steps", "steps", "task", "task/stream", "task/stream",
                             "pause"]


def test_long_names_show_their_cut_and_real_counters_are_exact(record):
    values = [0.1, 0.1 + 0.2, 1700000000.1234567, -1.2345678901234567e-300]
    source = f"""import _flyrec
exec(compile("def f(): pass\\nf()", "p" * 2001, "exec"))
for size in 1000, 1001: _flyrec.mark("n" * size)
for value in {values}: _flyrec.counter("x", value)"""
    record("--python", *OWN, DEBIAN, "-c", source)
    assert record.texts("mark") == ["n" * 1000, "n" * 1000 + "..."]
    assert f"f module=__main__ file={'p' * 2000}... line=1" in record.texts("py_call")
    assert [float(text[2:]) for text in record.texts("counter_real")] == values
    assert record.texts("counter_real")[0] == "x=0.1"


def test_a_file_with_too_many_names_opens(record, flyrec):
    source = ("import os, _flyrec\n"
              "for _ in range(34000): _flyrec.mark(os.urandom(20).hex().ljust(1000, '.'))")
    result = record("--python", *OWN, DEBIAN, "-c", source)
    assert result.stderr.count("later ones are shown as") == 1 and verdict(result) == (34002, 0)
    for report in record.report(), flyrec("report", cwd=record.folder).stdout:
        assert report.count("." * 960) == 33555 and report.count("(too many names)") == 445
