"""Scriptlets that fail before anything is loaded, and so need no guest."""
import shlex
import subprocess
from pathlib import Path

import pytest

HEAD = "#include <flyrec/scriptlet.h>\n"
PROGRAM = 'SEC("raw_tracepoint/sys_enter") int run(void *ctx) { return 0; }\n'
needs_types = pytest.mark.skipif(not Path("/sys/kernel/btf/vmlinux").exists(), reason="no BTF")


@pytest.fixture
def refusal(flyrec, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def refusal(name, text, *flags):
        (tmp_path / name).write_text(text)
        result = flyrec("record", "-o", tmp_path / "trace.dat", "-e", tmp_path / name, *flags,
                        "echo", "ran", status=None)
        assert result.returncode and not result.stdout and not (tmp_path / "trace.dat").exists()
        return result.stderr
    return refusal


@needs_types
def test_a_compile_error_can_be_repeated(refusal):
    said = refusal("it's $a \"b\".c", HEAD + "int x = WORDS;", "--clang-opt", "-g '-DWORDS=a + 1'")
    command = shlex.split(said.split("To repeat it:")[1])
    again = subprocess.run(command, capture_output=True, text=True).stderr
    assert "undeclared identifier 'a'" in again and again in said


@needs_types
@pytest.mark.parametrize("name, text, flags, expected", [
    ("a.c", HEAD + PROGRAM, ["--clang", "/absent/clang"], "install the package clang"),
    ("a.c", HEAD + PROGRAM, ["-f", "x > 1"], "a.c is a scriptlet"),
    ("a.c", HEAD + PROGRAM, ["--clang-opt", "'-g"], "is not closed"),
    ("a.c", HEAD, [], "has no program"),
    ("a.c", HEAD + PROGRAM.replace("raw_", "odd_"), [], "is no place to attach to"),
    ("a.c", HEAD + "FLYREC_EVENT(e, int a[2];); struct flyrec_event_e e;" + PROGRAM, [],
     "event e: the field a cannot be printed"),
    ("a.o", "text", [], "cannot read it as an object"),
])
def test_the_cause_is_named(refusal, name, text, flags, expected):
    assert expected in refusal(name, text, *flags)


def test_list_says_what_is_here(flyrec):
    lines = flyrec("list", "--bpf").stdout.splitlines()
    assert [line.split(":")[0] for line in lines] == ["libbpf", "clang", "kernel types"]
    assert "clang version" in lines[1]
