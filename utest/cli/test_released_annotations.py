# SPDX-License-Identifier: MIT
"""Programs with the released annotation library and Python package, built from git's history."""
import os
import subprocess
import sysconfig

import pytest

from harness.applications import verdict
from harness.programs import BUILD, ROOT, Program

RELEASE = "f9e55e1"
PYTHON = "/usr/bin/python3"
EACH = [("span_begin", "x"), ("mark", "x"), ("counter", "x=-5000000000"),
        ("counter_real", "x=0.25"), ("span_end", "x")]
PROGRAM = """if True:
    import flyrec
    with flyrec.span("x"):
        flyrec.mark("x"), flyrec.counter("x", -5000000000), flyrec.counter("x", 0.25)"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    if subprocess.run(["git", "-C", ROOT, "archive", "-o", folder / "a.tar", RELEASE,
                       "lib/annotate", "lib/include", "lib/python", "utest/helpers/annotated.c"],
                      stderr=subprocess.DEVNULL).returncode:
        pytest.skip("the release is not in git's history here")
    Program("tar")("xf", "a.tar", cwd=folder)
    Program("sh")("-ec", f"""
        cc="cc -D_GNU_SOURCE -Ilib -Ilib/include -fPIC -pthread"
        $cc -c lib/annotate/*.c
        ar rc libflyrec-annotate.a *.o
        $cc -shared -o libflyrec-annotate.so.1 *.o -Wl,-soname,libflyrec-annotate.so.1 \\
            -Wl,--version-script,lib/annotate/libflyrec-annotate.map
        $cc -shared -o lib/python/_flyrec.so -I{sysconfig.get_path("include")} \\
            lib/python/native/*.c *.o
        $cc -c utest/helpers/annotated.c
        $cc -o static annotated.o libflyrec-annotate.a
        $cc -o shared annotated.o libflyrec-annotate.so.1""", cwd=folder)
    return folder


def annotations(record):
    return [(e.name, e.text) for e in record.events() if not e.name.startswith("py_")]


def test_c_programs_with_either_library(record, release):
    for program, libraries in ("static", ""), ("shared", release), ("shared", BUILD):
        result = record("--preset", "spans", release / program, "each=x", "threads=10",
                        env={**os.environ, "LD_LIBRARY_PATH": str(libraries)})
        assert annotations(record)[:5] == EACH and verdict(result) == (5 + 8 * 11, 0)


@pytest.mark.parametrize("flags", [("--annotations", "-F"), ("--python",)])
def test_the_package_with_its_own_module_and_with_the_hook(record, release, flags):
    result = record(*flags, PYTHON, "-Bc", PROGRAM,
                    env={**os.environ, "PYTHONPATH": str(release / "lib/python")})
    assert annotations(record) == EACH and verdict(result)[1] == 0


def test_the_new_package_says_that_the_released_hook_drops_values(record, release):
    program = PROGRAM.replace('span("x")', 'span("x", a=1)')
    result = record("--annotations", "-F", PYTHON, "-Bc", program,
                    env={**os.environ, "PYTHONPATH": f"{ROOT}/lib/python:{release}/lib/python"})
    assert annotations(record) == EACH and "without their values" in result.stderr
