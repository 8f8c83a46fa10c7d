# SPDX-License-Identifier: MIT
"""libflyrec.so as a program sees it."""
import errno
import re
from collections import Counter

import pytest

from harness.library import INCLUDE, STRICT, Library, build_example, write_example
from harness.programs import BUILD, ROOT, Program


def calls_in(paths):
    return {name for path in paths for name in re.findall(r"\b(flyrec_\w+)\(", path.read_text())
            if not name.endswith("_if_recorded")}


@pytest.mark.parametrize("annotates", [False, True], ids=["libflyrec", "libflyrec-annotate"])
def test_it_exports_and_documents_exactly_what_its_headers_declare(annotates):
    def its(paths):
        return [path for path in paths if ("annotate" in path.name) == annotates]

    (library,) = its(BUILD.glob("libflyrec*.so"))
    symbols = Program("nm")("-D", "--defined-only", library).stdout
    # The scriptlets' header is for BPF, and links with nothing.
    declared = calls_in(its(set(INCLUDE.glob("flyrec/*.h")) - {INCLUDE / "flyrec/scriptlet.h"}))
    assert len(declared) > 5
    inline = set(re.findall(r"^static inline [^(]*\b(flyrec_\w+)\(",
                            (INCLUDE / "flyrec/annotate.h").read_text(), re.M))
    assert set(re.findall(r" T (\w+)@@FLYREC_", symbols)) == declared - inline
    assert re.findall(r" [^AT] (\w+)", symbols) == ["flyrec_annotate_switch"] * annotates
    assert calls_in(its((ROOT / "Documentation").glob("*.3.txt"))) == declared


@pytest.mark.parametrize("compiler", [("cc", "-std=c99"), ("c++", "-xc++")], ids=["c", "c++"])
def test_the_manuals_example_builds_and_reports_a_failure(compiler, tmp_path):
    example = Program(build_example("libflyrec-session.3.txt", tmp_path, compiler))
    assert "there is no session no-such-session" in example("no-such-session", status=1).stderr


def test_the_other_examples_are_cxx_too_and_each_header_stands_alone(tmp_path):
    parts = "event", "reader", "recorder", "writer"
    examples = [write_example(f"libflyrec-{part}.3.txt", tmp_path / f"{part}.cc") for part in parts]
    for example in examples:
        # The C++ compiler defines its own.
        example.write_text(example.read_text().replace("#define _POSIX_C_SOURCE", "//"))
    Program("c++")("-fsyntax-only", *STRICT, *examples)
    Program("cc")("-std=c99", "-fsyntax-only", *STRICT,
                  *(INCLUDE / f"flyrec/{part}.h" for part in parts))


def test_a_released_version_node_never_changes():
    symbols = Program("nm")("-D", "--defined-only", BUILD / "libflyrec.so").stdout
    first = re.findall(r" T flyrec_([a-z]+)_\w+@@FLYREC_0.1$", symbols, re.M)
    assert Counter(first) == {
        "draft": 5, "error": 3, "event": 19, "reader": 9, "recorder": 14, "saved": 4,
        "session": 11, "status": 6, "writer": 8}


@pytest.mark.parametrize("name, code", [("no-such-session", errno.ESRCH), ("/", errno.EINVAL)])
def test_errors_have_codes(name, code):
    with pytest.raises(OSError) as failure:
        Library().session_connect(name)
    assert failure.value.errno == code


def test_null_pointers_are_refused():
    library = Library()
    names = calls_in(INCLUDE / f"flyrec/{part}.h"
                     for part in ("event", "reader", "recorder", "writer"))
    for name in (name.removeprefix("flyrec_") for name in names):
        nothing = [kind() for kind in getattr(library.raw, f"flyrec_{name}").argtypes]
        if name in library.fallible:
            with pytest.raises(OSError, match=rf"Errno 22.*{name}\(\) was given a null pointer"):
                getattr(library, name)(*nothing)
        else:
            assert not getattr(library, name)(*nothing)


def test_a_recorder_refuses_bad_requests_without_the_kernel(tmp_path):
    library = Library()
    recorder = library.recorder_create(tmp_path / "x.dat", 0)
    for call, args, message in [
            (library.recorder_create, ("x.dat", 0x10), "no flag 0x10"),
            (library.recorder_add_events, (recorder, " ", None), "empty"),
            (library.recorder_add_process, (recorder, 0), "no process's id"),
            (library.recorder_add_functions, (recorder, " !f"), "starts with '!'"),
            (library.recorder_set_buffer_size, (recorder, 64), "between 1 KiB"),
            (library.recorder_stop, (recorder,), "not been started"),
            (library.recorder_start, (recorder,), "nothing to record|no event"),
            (library.recorder_set_clock, (recorder, "mono"), "has ended")]:
        with pytest.raises(OSError, match=f"Errno 22.*({message})"):
            call(*args)
    library.recorder_close(recorder)
    assert not list(tmp_path.iterdir())
