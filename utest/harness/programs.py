# SPDX-License-Identifier: MIT
"""Where things are, and a way to run programs that fails on a crash or a hang."""
import os
import pty
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
# Where the tested flyrec and unit-tests are.
TESTED = Path(os.environ.get("FLYREC_TEST_PROGRAMS", BUILD / "sanitized"))
SHARED = ROOT.parent / "shared"

SANITIZER_STATUS = 99
SANITIZER_SETTINGS = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "TSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
}


def decode(output):
    """Keeps every byte, newlines included, as it is."""
    return None if output is None else output.decode(errors="surrogateescape")


class Program:
    """program(*args) gives a CompletedProcess whose stdout and stderr are text.

    The exit status must be `status`; pass status=None to look at it yourself. Other keywords
    go to subprocess.run().
    """

    def __init__(self, path):
        self.path = path

    def __call__(self, *args, status=0, timeout=120, env=None, **keywords):
        keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
        if "input" not in keywords:
            keywords.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            [str(word) for word in (self.path, *args)],
            env={**os.environ, **SANITIZER_SETTINGS, **(env or {})},
            timeout=timeout,
            **keywords,
        )
        result.stdout, result.stderr = decode(result.stdout), decode(result.stderr)
        assert result.returncode >= 0 and result.returncode != SANITIZER_STATUS, result.stderr
        assert status is None or result.returncode == status, result.stderr
        return result


def helper(name):
    """A program of utest/helpers."""
    return Program(BUILD / "helpers" / name)


def on_terminal(program, *args, **keywords):
    """The result, and all that the program has written to a terminal that is its stdout."""
    ours, theirs = pty.openpty()
    with ThreadPoolExecutor(1) as pool:
        shown = pool.submit(subprocess.run, ["cat"], stdin=ours, capture_output=True)
        try:
            result = program(*args, stdout=theirs, **keywords)
        finally:
            os.close(theirs)
    os.close(ours)
    return result, shown.result().stdout.replace(b"\r\n", b"\n")


def measured(program, *args):
    """The output, and the peak of resident memory. time(1) has none of Python's pages to count."""
    with tempfile.NamedTemporaryFile("r") as peak:
        result = subprocess.run(["time", "-f", "%M", "-o", peak.name, program.path, *args],
                                capture_output=True, text=True, timeout=300)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout, int(peak.read()) * 1024
