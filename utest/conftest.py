"""The fixtures of all tests, and the closing line."""
import os
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.guest import Guest  # noqa: E402
from harness.programs import BUILD, SHARED, TESTED, Program  # noqa: E402

KERNELS = ("6.1", "6.12")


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
def guest(kernel, booted_guests, tmp_path_factory, request):
    """A Guest, once for each kernel, with an empty `dir`. Leave its tracefs as it was."""
    if kernel not in booted_guests:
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
    if only:
        return only.args
    if test.get_closest_marker("either_kernel") and not os.environ.get("FLYREC_TEST_BOTH_KERNELS"):
        return [KERNELS[zlib.crc32(test.name.encode()) % len(KERNELS)]]
    return KERNELS


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        # One worker takes all the tests of a kernel, so that each boots once.
        metafunc.parametrize("kernel", [
            pytest.param(series, marks=pytest.mark.xdist_group(series))
            for series in kernels_for(metafunc.definition)])


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)
        print(f"{count('passed')} passed, {count('failed', 'error')} failed, "
              f"{count('skipped')} skipped")
