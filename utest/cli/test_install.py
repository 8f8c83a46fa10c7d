# SPDX-License-Identifier: MIT
"""make install, make uninstall and make deb."""
import os
import re
import shutil
import subprocess

import pytest

from harness.library import write_example
from harness.programs import BUILD, ROOT, Program

PYTHON = "/usr/bin/python3"
APPLICATION = """import flyrec
def work(): flyrec.mark("from the package")
work()
"""
PROGRAM = """#include <flyrec/annotate.h>
#include <flyrec/error.h>
int main(void) { flyrec_error_free(0); flyrec_mark("from C"); }
"""

# One worker takes them all, since they share the package in build/.
pytestmark = pytest.mark.xdist_group("install")


def make(*words, **keywords):
    return Program("make")("-s", "-C", ROOT, f"PYTHON={PYTHON}", "LDCONFIG=true", *words,
                           **keywords)


def make_package():
    make("deb")
    return max(BUILD.glob("flyrec_*.deb"), key=os.path.getmtime)


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module", params=["install", "deb"])
def prefix(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    if request.param == "install":
        make("install", f"prefix={root}/usr")
    else:
        package = make_package()
        assert "libtracefs1" in Program("dpkg-deb")("--field", package, "Depends").stdout
        Program("dpkg-deb")("--extract", package, root)
    return root / "usr"


def without_checkout(script, cwd, **env):
    hidden = ["unshare", "-rm", "bash", "-ec", f'mount -t tmpfs none "$0"\n{script}', ROOT]
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("no mount namespace to hide the checkout in")
    return Program(hidden[0])(*hidden[1:], cwd=cwd, env={k: str(v) for k, v in env.items()}).stdout


def test_every_part_is_installed(prefix):
    names = {re.sub(r"\.gz$", "", os.path.basename(path)) for path in files(prefix)}
    assert names >= {page.stem for page in (ROOT / "Documentation").glob("*.[13].txt")}
    assert names >= {header.name for header in (ROOT / "lib/include/flyrec").iterdir()}
    assert (prefix / "share/bash-completion/completions/flyrec").exists()


def test_it_works_with_the_checkout_gone(prefix, tmp_path):
    (tmp_path / "app.py").write_text(APPLICATION)
    (tmp_path / "app.c").write_text(PROGRAM)
    libraries = next(prefix.rglob("libflyrec.pc")).parents[1]
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": libraries / "pkgconfig",
           "LD_LIBRARY_PATH": libraries, "PYTHONPATH": next(prefix.rglob("py.typed")).parents[1]}
    report = without_checkout(f"""
        flyrec record -q --python -o python.dat {PYTHON} app.py
        flyrec record -q --python -o isolated.dat {PYTHON} -I -c ''
        cc app.c -o app $(pkg-config --define-variable=prefix={prefix} --cflags --libs \
            libflyrec libflyrec-annotate)
        flyrec record -q --preset spans -o c.dat ./app
        flyrec report python.dat c.dat
    """, tmp_path, **env)
    assert re.search(r"py_call: +work .*from the package.*from C", report, re.S)


def test_the_package_reads_a_trace_with_the_checkout_gone(prefix, tmp_path):
    shutil.copy(ROOT / "Documentation/sample.dat", tmp_path)
    assert "'next_pid'" in without_checkout(
        f"""{PYTHON} -c 'import flyrec; print(flyrec.open("sample.dat").table("sched_switch"))'""",
        tmp_path, PYTHONPATH=next(prefix.rglob("py.typed")).parents[1])


def test_the_manuals_example_builds_with_pkg_config(prefix, tmp_path):
    write_example("libflyrec-reader.3.txt", tmp_path / "example.c")
    shutil.copy(ROOT / "Documentation/sample.dat", tmp_path)
    libraries = next(prefix.rglob("libflyrec.pc")).parents[1]
    printed = without_checkout(f"""
        cc example.c $(pkg-config --define-variable=prefix={prefix} --cflags --libs libflyrec)
        ./a.out sample.dat
    """, tmp_path, PKG_CONFIG_PATH=libraries / "pkgconfig", LD_LIBRARY_PATH=libraries)
    report = Program(prefix / "bin/flyrec")("report", tmp_path / "sample.dat").stdout
    assert "sched_switch" in printed and printed == report.split("\n", 1)[1]


def test_uninstall_removes_what_was_installed_and_no_more(tmp_path):
    stage = tmp_path / "a stage"
    assert "PYTHONPATH=/opt/f/lib/" in make("install", f"DESTDIR={stage}", "prefix=/opt/f").stderr
    assert "prefix=/opt/f\n" in (stage / "opt/f/lib/pkgconfig/libflyrec.pc").read_text()
    others = {"opt/f/bin/other", "opt/f/include/flyrec/mine.h", "opt/f/lib/flyrec/notes"}
    for other in others:
        (stage / other).touch()
    make("uninstall", f"DESTDIR={stage}", "prefix=/opt/f")
    assert files(stage) == others


def test_dpkg_removes_the_package_whole_after_use(tmp_path):
    """Overlays in a mount namespace keep the installation from the machine."""
    if os.geteuid() or subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("dpkg and its mount namespace need root")
    (tmp_path / "app.py").write_text(APPLICATION)
    said = Program("unshare")("-m", "bash", "-ec", f"""
        mkdir layers; mount -t tmpfs none layers
        for top in usr etc var; do
            mkdir layers/$top layers/$top.work
            mount -t overlay none /$top \\
                -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work
        done
        dpkg --no-triggers --install "$0" >&2
        env -u PYTHONDONTWRITEBYTECODE /usr/bin/flyrec record -q --python {PYTHON} app.py
        find layers/usr -path '*flyrec*' -name __pycache__ | grep -q .
        /usr/bin/flyrec report | grep -o 'from the package'
        dpkg --no-triggers --remove flyrec >&2
        find layers/usr -path '*flyrec*' ! -type c
    """, make_package(), cwd=tmp_path)
    assert said.stdout == "from the package\n"


def test_a_relative_prefix_is_refused():
    assert "absolute path" in make("install", "prefix=here", status=2).stderr
    assert not (ROOT / "here").exists()


def test_as_trace_cmd_it_names_the_version_that_it_follows(tmp_path):
    shutil.copy(ROOT / "Documentation/sample.dat", tmp_path / "trace.dat")
    (tmp_path / "trace-cmd").symlink_to(BUILD / "flyrec")
    link = Program(tmp_path / "trace-cmd")
    assert link("--version").stdout.startswith("\ntrace-cmd version 3.4.0 (flyrec ")
    assert "sched_switch" in link("report", cwd=tmp_path).stdout
