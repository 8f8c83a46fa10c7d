# SPDX-License-Identifier: MIT
"""How the Python hook gets into an interpreter and its threads, and what is said if it cannot."""
import os
import re
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.applications import call_paths, verdict
from harness.programs import BUILD, Program

DEBIAN = "/usr/bin/python3"
OWN = "--python", "--python-include", "__main__"


def conda(name):
    path = BUILD / "conda" / name / "bin/python"
    if not path.exists():
        pytest.skip(f"no Python {name}: scripts/test installs it with micromamba")
    return path


@pytest.fixture(params=["debian", "3.13"])
def python(request):
    return DEBIAN if request.param == "debian" else conda(request.param)


def leaves(record):
    """How often each thread called leaf()."""
    return sorted(Counter(event.pid for event in record.events()
                          if event.name == "py_call" and event.text.startswith("leaf ")).values())


@pytest.fixture
def without_hook(record):
    """Records with a flyrec that was installed with no hook, and a compiler that keeps count."""
    home = record.folder / "installed"
    shutil.copytree(BUILD / "python", home / "python", ignore=shutil.ignore_patterns("_flyrec*"))
    flyrec = Program(shutil.copy(BUILD / "flyrec", home))
    (home / "cc").write_text(f'#!/bin/sh\necho >>{home}/builds\nexec cc "$@" -O0\n')
    (home / "cc").chmod(0o755)
    (record.folder / "tmp").mkdir(0o700)

    def run(*command, status=0, **env):
        return flyrec("record", *OWN, *command, cwd=record.folder, status=status, env={
            "XDG_CACHE_HOME": str(record.folder / "cache"), "TMPDIR": str(record.folder / "tmp"),
            "CC": str(home / "cc"), **env})
    return run


def test_a_missing_hook_is_built_once_into_a_private_cache(without_hook, record):
    builds, cache = record.folder / "installed/builds", record.folder / "cache/flyrec"
    (record.folder / "app.py").write_text("def leaf(): pass\nleaf()")
    result = without_hook("sh", "-c", f"umask 0; for _ in 1 2 3; do {DEBIAN} app.py & done; wait")
    assert leaves(record) == [1, 1, 1] and "not recorded" not in result.stderr
    without_hook(DEBIAN, "-I", "app.py")
    assert leaves(record) == [1] and builds.read_text() == "\n"
    (hook,) = cache.glob("_flyrec*")
    assert not (cache.stat().st_mode | hook.stat().st_mode) & 0o077

    hook.chmod(0o666)
    assert "another user could have written" in without_hook(DEBIAN, "app.py", status=1).stderr
    hook.chmod(0o600)
    source = record.folder / "installed/python/src/python/native/module.c"
    source.write_text("#error changed since\n")
    assert "changed since" in without_hook(DEBIAN, "app.py", status=1).stderr


@pytest.mark.parametrize("place", ["installed/python", "site"])
def test_a_hook_of_other_sources_is_never_used(without_hook, record, place):
    (record.folder / place).mkdir(exist_ok=True)
    for hook in BUILD.glob("python/_flyrec.*.so"):
        shutil.copy(hook, record.folder / place)
    command, site = (DEBIAN, "-c", "def leaf(): pass\nleaf()"), str(record.folder / "site")
    without_hook(*command, PYTHONPATH=site, CC="false")
    assert leaves(record) == [1]

    source = record.folder / "installed/python/src/python/native/calls.c"
    source.write_text(source.read_text() + "\n")
    os.utime(source, (0, 0))  # A package's files keep the times of its build.
    result = without_hook(*command, PYTHONPATH=site, CC="false", status=1)
    assert "is of another version of flyrec" in result.stderr
    without_hook(*command, PYTHONPATH=site)
    assert leaves(record) == [1] and (record.folder / "installed/builds").exists()


def test_a_cache_that_others_can_change_is_not_used(without_hook, record):
    cache, fallback = record.folder / "cache", record.folder / f"tmp/flyrec-{os.geteuid()}"
    command = DEBIAN, "-c", "print('it runs')"
    cache.mkdir(), cache.chmod(0o777)
    fallback.symlink_to(record.folder)
    result = without_hook(*command, status=1)
    assert result.stdout == "it runs\n" and "name one in XDG_CACHE_HOME" in result.stderr
    fallback.unlink()
    if not os.geteuid():
        cache.chmod(0o755), os.chown(cache, 12345, 12345)
    result = without_hook(*command, status=1, CC="no-such-cc")
    assert "there is no no-such-cc" in result.stderr and "took the hook" in result.stderr
    assert os.listdir(fallback) == ["lock"] and not os.listdir(cache)


SURVEY = """import sys
def leaf(): print(sys.argv, sys.path, sys.flags, sorted(globals()), sys._getframe(1).f_lineno)
leaf()
raise KeyError
"""


@pytest.mark.parametrize("flags", ["-I app.py", "-E app.py", "-S app.py", "-ISXdev app.py",
                                   "-Es -m app"])
def test_an_interpreter_that_ignores_pythonpath(record, python, flags):
    (record.folder / "app.py").write_text(SURVEY)
    alone = Program(python)(*flags.split(), cwd=record.folder, status=1)
    recorded = record("-q", *OWN, python, *flags.split(), status=1)
    assert (recorded.stdout, recorded.stderr) == (alone.stdout, alone.stderr)
    assert list(call_paths(record.events()).values()) == [["<module>", "<module>/leaf"]]


def test_an_isolated_script_and_a_pythonpath_that_is_replaced(record):
    script = record.folder / "tool"
    script.write_text(f"#!{DEBIAN} -I\ndef leaf(): pass\nleaf()")
    script.chmod(0o755)
    # The tested flyrec has AddressSanitizer, which minds what is preloaded.
    record(*OWN, "sh", "-ec", f"./tool; PYTHONPATH=. {DEBIAN} tool; {record.flyrec.path} --version")
    assert leaves(record) == [1, 1]


def test_a_child_with_its_own_environment_is_reported(record, python):
    launch = "import os, subprocess, sys; subprocess.run([sys.executable, '-c', ''], env=%s)"
    assert f"started {python} with an environment of its own" in record(
        *OWN, python, "-c", launch % "{}").stderr
    (record.folder / "tool").write_text(f"#!{DEBIAN}\n")
    (record.folder / "tool").chmod(0o755)
    said = record(*OWN, python, "-c", "import subprocess\n"
                  "for name in './tool', '/bin/true': subprocess.run([name], env={})").stderr
    assert "started ./tool with" in said and "/bin/true" not in said
    for kept in "None", "dict(os.environb)", "{**os.environ, 'PYTHONPATH': ''}":
        result = record(*OWN, python, "-c", launch % kept)
        assert "not recorded" not in result.stderr and verdict(result) == (4, 0)


@pytest.mark.parametrize("launch", [f"env -i {DEBIAN}", "env -i python3",
                                    f"unset FLYREC_PYTHON; {DEBIAN}"])
def test_a_short_interpreter_with_no_environment_is_reported_in_the_file_too(record, launch):
    said = record(*OWN, "sh", "-ec", f"{DEBIAN} -c ''; {launch} -c ''").stderr
    assert said.count("python3 with an environment of its own") == 1
    summary = record.flyrec("summary", cwd=record.folder).stdout
    assert re.search(r"NOT WHOLE.*python3 with an environment", " ".join(summary.split()))
    assert "not whole" in record.flyrec("explain", "--span", "__main__.<module>",
                                        cwd=record.folder).stdout
    assert "py_call" in record.report()


def test_a_flyrec_whose_path_has_a_space(record):
    home = record.folder / "my tools"
    shutil.copytree(BUILD / "python", home / "python")
    said = Program(shutil.copy(BUILD / "flyrec", home))(
        "record", *OWN, "sh", "-ec", f"{DEBIAN} -I -c 'def leaf(): pass\nleaf()'",
        cwd=record.folder).stderr
    assert leaves(record) == [1] and "LD_PRELOAD" not in said


def test_a_program_with_its_own_sanitizer_options_still_starts(record):
    (record.folder / "own.c").write_text(
        'const char *__asan_default_options(void) { return "detect_leaks=0"; } int main() {}')
    Program("cc")("-fsanitize=address", "own.c", "-o", "own", cwd=record.folder)
    record(*OWN, "sh", "-ec", f"./own; {DEBIAN} -c ''")


def test_the_preloaded_library_needs_no_version_of_the_c_library():
    """The loader ends a program whose own, older glibc lacks one."""
    symbols = Program("nm")("-D", BUILD / "python/flyrec-preload.so").stdout
    assert " U getenv\n" in symbols and "@" not in symbols


def test_a_subinterpreter_is_reported(record):
    said = record(*OWN, DEBIAN, "-c", "import _xxsubinterpreters as sub; sub.create()").stderr
    assert "started a subinterpreter" in said and "no hook" not in said


def wait_for_rounds(recorder, count):
    """Until the thread that looks at the processes has gone to sleep that many more times."""
    (status,) = [path.parent / "status" for path in Path(f"/proc/{recorder}/task").glob("*/comm")
                 if path.read_text() == "flyrec-apps\n"]

    def sleeps():
        return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status.read_text(), re.M)[1])
    goal = sleeps() + count
    while sleeps() < goal:
        time.sleep(0.02)


def test_an_interpreter_that_a_shell_starts_with_no_environment_is_reported(record):
    (record.folder / "wait.py").write_text("import os; print(os.getpid(), flush=True); input()")
    script = f"env -i {DEBIAN} wait.py; {DEBIAN} -c ''"
    with record.start(*OWN, "sh", "-c", script) as recorder:
        pid = recorder.stdout.readline().strip()
        wait_for_rounds(recorder.pid, 6)
        said = recorder.communicate("\n")[1]
    assert f"the Python calls of process {pid} (python3) are not recorded" in said


C_THREADS = """
import ctypes
def leaf(): pass
@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def work(_):
    for _ in range(100): leaf()
libc, threads = ctypes.CDLL(None), [ctypes.c_ulong() for _ in range(3)]
for thread in threads: libc.pthread_create(ctypes.byref(thread), None, work, None)
for thread in threads: libc.pthread_join(thread, None)
"""


@pytest.mark.parametrize("hook", ["profile", "trace"])
def test_threads_that_c_code_starts(record, python, hook):
    record(*OWN, "--python-hook", hook, python, "-c", C_THREADS)
    assert leaves(record) == [100] * 3
    call_paths(record.events())


RACING = """
import sys, threading
def leaf(): len("")
functions = [eval("lambda: leaf()") for _ in range(2000)]
barrier = threading.Barrier(4)
def work():
    barrier.wait()
    for function in functions: function()
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(sys._is_gil_enabled())
"""


def test_free_threads_meet_new_functions_at_once(record):
    result = record(*OWN, "--python-c-calls", conda("free-threaded"), "-c", RACING)
    assert result.stdout == "False\n" and verdict(result)[1] == 0
    counts = [made.count("work/<lambda>/leaf/len") for made in call_paths(record.events()).values()]
    assert sorted(counts) == [0, 2000, 2000, 2000, 2000]
