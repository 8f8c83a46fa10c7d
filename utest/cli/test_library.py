"""libflyrec.so as a program sees it."""
import ctypes
import errno
import re

import pytest

from harness.library import INCLUDE, build_example
from harness.programs import BUILD, ROOT, Program


def calls_in(paths):
    return {name for path in paths for name in re.findall(r"\b(flyrec_\w+)\(", path.read_text())}


def test_it_exports_and_documents_exactly_what_its_headers_declare():
    symbols = Program("nm")("-D", "--defined-only", BUILD / "libflyrec.so").stdout
    # The scriptlets' header is for BPF, and links with nothing.
    declared = calls_in(path for path in INCLUDE.glob("flyrec/*.h") if path.name != "scriptlet.h")
    assert "flyrec_session_start" in declared
    assert {re.sub(r"@@FLYREC_[\d.]+$", "", name)
            for name in re.findall(r" [^A] (\S+)", symbols)} == declared
    assert calls_in((ROOT / "Documentation").glob("*.3.txt")) == declared


@pytest.mark.parametrize("compiler", [("cc", "-std=c99"), ("c++", "-xc++")], ids=["c", "c++"])
def test_the_manuals_example_builds_and_reports_a_failure(compiler, tmp_path):
    example = Program(build_example("libflyrec-session.3.txt", tmp_path, compiler))
    assert "there is no session no-such-session" in example("no-such-session", status=1).stderr


@pytest.mark.parametrize("name, code", [(b"no-such-session", errno.ESRCH), (b"/", errno.EINVAL)])
def test_errors_have_codes(name, code):
    library = ctypes.CDLL(BUILD / "libflyrec.so")
    library.flyrec_session_connect.restype = ctypes.c_void_p
    session = ctypes.c_void_p()
    error = ctypes.c_void_p(library.flyrec_session_connect(name, ctypes.byref(session)))
    assert (library.flyrec_error_code(error), session.value) == (code, None)
    library.flyrec_error_free(error)
