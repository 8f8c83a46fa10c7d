# SPDX-License-Identifier: MIT
"""The fixtures of all tests, and the closing line."""
import os
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.guest import Guest  # noqa: E402
from harness.guest_kernels import KERNELS, USUAL_KERNELS  # noqa: E402
from harness.programs import BUILD, ROOT, SHARED, TESTED, Program  # noqa: E402


@pytest.fixture(scope="session")
def flyrec():
    """The program under ASan and UBSan: flyrec("report", path).stdout. See Program."""
    return Program(TESTED / "flyrec")


@pytest.fixture(scope="session")
def fast_flyrec():
    """The program as users get it, for large files and for runs under `ulimit -v`."""
    return Program(BUILD / "flyrec")


@pytest.fixture(scope="session")
def stock():
    """Debian's trace-cmd. Outside a guest, run only `report` and `dump`."""
    return Program("trace-cmd")


@pytest.fixture(scope="session")
def newest_stock():
    """trace-cmd 3.4, from Debian's sid. The same rule holds."""
    program = Program(ROOT / "scripts/trace-cmd-3.4")
    fetched = program("report", "-h", status=None)
    if "trace-cmd version" not in fetched.stdout:
        pytest.skip(f"trace-cmd 3.4 cannot be had: {fetched.stderr.strip()}")
    return program


@pytest.fixture(scope="session")
def data_python():
    """A Python that has duckdb, pyarrow, polars and pandas: data_python("-c", code).stdout."""
    python = BUILD / "conda/data/bin/python"
    if not python.exists():
        pytest.skip("no DuckDB, pyarrow or polars: scripts/test installs them with micromamba")
    return Program(python)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference traces, which is not part of the repository."""
    if not (SHARED / "traces").is_dir():
        pytest.skip("no reference traces in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def booted_guests():
    guests = {}
    yield guests
    for one in guests.values():
        one.stop()


@pytest.fixture
def kernel(request):
    """A Kernel that can be booted, and that has what the test needs."""
    one = KERNELS[request.param]
    for marker in request.node.iter_markers("needs"):
        for feature in marker.args:
            if not one.has(feature):
                pytest.skip(f"the {one.name} guest has no {feature}")
    if failure := one.prepare():
        pytest.skip(f"the {one.name} guest cannot be had: {failure}")
    return one


@pytest.fixture
def guest(kernel, booted_guests, tmp_path_factory, request):
    """A Guest, once for each kernel, with an empty `dir`. Leave its tracefs as it was."""
    if kernel not in booted_guests:
        # A worker takes the kernels in turn, and an idle guest still costs CPU time.
        for other in booted_guests.values():
            other.stop()
        booted_guests[kernel] = Guest(kernel, tmp_path_factory.mktemp("guest"))
    one = booted_guests[kernel]
    one.home.chmod(0o755)
    one.dir = Path(tempfile.mkdtemp(dir=one.home))
    one.dir.chmod(0o777)
    failures = request.session.testsfailed
    yield one
    if request.session.testsfailed > failures:
        one.stop()


def kernels_for(test):
    only = test.get_closest_marker("kernels")
    names = only.args if only else USUAL_KERNELS
    if test.get_closest_marker("every_kernel"):
        names = tuple(KERNELS)
    if chosen := os.environ.get("FLYREC_TEST_KERNELS"):
        return [name for name in (KERNELS if chosen == "all" else chosen.split(","))
                if name in names or KERNELS[name].nearest_usual in names]
    if test.get_closest_marker("either_kernel"):
        return [names[zlib.crc32(test.name.encode()) % len(names)]]
    return names


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        # One worker takes a kernel's tests, so that it boots once. Where there are many workers,
        # several share them, file by file.
        shares = max(1, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) // 2)
        share = zlib.crc32(metafunc.module.__name__.encode()) % shares
        metafunc.parametrize("kernel", [
            pytest.param(name, marks=pytest.mark.xdist_group(f"{name}.{share}"))
            for name in kernels_for(metafunc.definition)], indirect=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """xdist cannot send a report that quotes bytes which are not UTF-8, and would end the run."""
    report = (yield).get_result()
    if report.failed:
        report.longrepr = report.longreprtext.encode(errors="backslashreplace").decode()


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)
        print(f"{count('passed')} passed, {count('failed', 'error')} failed, "
              f"{count('skipped')} skipped")
