# SPDX-License-Identifier: MIT
"""`record --python -P`, on conda-forge's free-threaded 3.14 and any other in build/conda."""
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.applications import call_paths
from harness.programs import BUILD, Program

DEBIAN = "/usr/bin/python3"
NAMES = ["free-threaded", *(path.name for path in BUILD.glob("conda/3.14*"))]

# The main thread stays blocked, and a worker evaluates each line that it reads.
SERVER = """
import os, sys, threading, time
def leaf(): pass
def handle(): leaf()
def hold(): print(flush=True), input()
def state(): return (sys.monitoring.get_tool(4), sys.monitoring.get_events(4), sorted(sys.modules),
                     sys.path, dict(os.environ), len(os.listdir("/proc/self/task")))
def flood():
    while sys.monitoring.get_tool(4): leaf()
def serve():
    print(flush=True)
    for line in sys.stdin: print(eval(line), flush=True)
threading.Thread(target=serve).start()
"""


@pytest.fixture(params=NAMES)
def python(request):
    path = BUILD / "conda" / request.param / "bin/python"
    if not path.exists():
        pytest.skip("no Python 3.14: scripts/test installs it with micromamba")
    return path


class Server(subprocess.Popen):
    def ask(self, line):
        print(line, file=self.stdin, flush=True)
        return self.stdout.readline().strip()


@contextmanager
def serving(*command):
    with Server([*command, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE, text=True) as server:
        server.stdout.readline()
        yield server
        assert server.communicate() == ("", "") and server.returncode == 0


@contextmanager
def attached(record, server, *flags):
    """Gives the recorder and its script."""
    with record.start("--python", "-P", str(server.pid), *flags) as recorder:
        try:
            while server.ask("sys.monitoring.get_events(4)") == "0":
                assert recorder.poll() is None, recorder.stderr.read()
                time.sleep(0.02)
            (script,) = {Path(os.path.realpath(fd))
                         for fd in Path(f"/proc/{recorder.pid}/fd").iterdir()
                         if "flyrec-attach" in os.path.realpath(fd)}
            yield recorder, script
        finally:
            recorder.send_signal(signal.SIGINT)
            said = recorder.communicate()[1]
        assert recorder.returncode in (0, -signal.SIGKILL), said


def functions(record):
    (made,) = call_paths(record.events(), may_stay_open=True).values()
    return {path.removeprefix("<module>/") for path in made} - {"<module>"}


def test_attaching_again_and_again_leaves_no_trace(record, python):
    own = "--python-include", "__main__"
    with serving(python) as server:
        before = server.ask("state()")
        with attached(record, server, *own) as (_, script):
            server.ask("handle()"), server.ask("hold()")
        server.ask("")
        assert functions(record) == {"handle", "handle/leaf", "hold"}
        assert server.ask("state()") == before and not script.exists()

        with attached(record, server, "--python-exclude", "__main__"):
            server.ask("handle(), os.path.isabs('')")
        assert "isabs" in functions(record) and "handle" not in functions(record)

        with attached(record, server, *own, "--python-depth", "2"):
            server.ask("handle()")
        assert functions(record) == {"handle"} and server.ask("state()") == before


def test_greenlets_are_followed_and_their_tracer_leaves(record, python):
    if Program(python)("-c", "import greenlet", status=None).returncode:
        pytest.skip("this Python has no greenlet")
    with serving(python) as server:
        server.ask("exec('import greenlet\\ndef switch(): greenlet.greenlet(int).switch()',"
                   "globals())")
        server.ask("greenlet.settrace(slice)")
        with attached(record, server, "--python-include", "__main__"):
            server.ask("switch()")
        assert "py_suspend" in [e.name for e in record.events() if e.text.startswith("switch ")]
        assert server.ask("switch(), greenlet.gettrace() is slice") == "(None, True)"


def test_the_hook_leaves_if_the_recorder_is_killed(record, python):
    with serving(python) as server:
        before = server.ask("state()")
        with attached(record, server) as (recorder, script):
            recorder.kill(), recorder.wait()
        server.ask("flood()")
        assert server.ask("state()") == before and not script.exists()
        with attached(record, server, "--python-include", "__main__"):
            server.ask("leaf()")
        assert functions(record) == {"leaf"}


def test_a_process_runs_on_while_it_builds_the_hook(record, python):
    home, gate = record.folder / "installed", record.folder / "gate"
    shutil.copytree(BUILD / "python", home / "python", ignore=shutil.ignore_patterns("_flyrec*"))
    record.flyrec = Program(shutil.copy(BUILD / "flyrec", home))
    os.mkfifo(gate)
    with serving("env", f"XDG_CACHE_HOME={record.folder}", f"CC=sh -c 'cat {gate}; false'",
                 python) as server:
        with record.start("--python", "-P", str(server.pid)) as recorder:
            while not (record.folder / "flyrec/lock").exists():
                assert server.ask("1 + 1") == "2" and recorder.poll() is None
                time.sleep(0.02)
            with gate.open("w"):
                assert server.ask("2 + 2") == "4"
                recorder.send_signal(signal.SIGINT)
                assert "had to build the hook first" in recorder.communicate()[1]


def test_a_process_that_stays_blocked(record, python):
    with subprocess.Popen([python, "-c", "import os; os.write(1, b'\\n'), os.read(0, 1)"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as blocked:
        blocked.stdout.readline()
        while ") S " not in Path(f"/proc/{blocked.pid}/stat").read_text():
            time.sleep(0.02)
        result = record("--python", "-P", blocked.pid, "true", status=1)
        assert "ran no Python code" in result.stderr
        assert blocked.communicate() == (b"", b"") and blocked.returncode == 0


def test_what_cannot_be_attached_to(record, python):
    for command, words in [([DEBIAN], "it runs Python 3.11, and only from 3.14 on"),
                           ([python, "-X", "disable-remote-debug"], "debugging switched off")]:
        with serving(*command) as server:
            assert words in record("--python", "-P", server.pid, status=1).stderr
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "does not run CPython" in record("--python", "-P", other.pid, status=1).stderr
    assert not os.listdir(record.folder)
