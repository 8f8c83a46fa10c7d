# SPDX-License-Identifier: MIT
"""Fixtures that only the command-line tests use."""
import subprocess

import pytest

from harness.applications import Recorder
from harness.network import Network


@pytest.fixture
def record(flyrec, stock, tmp_path):
    """`flyrec record` for sources that need no privilege. See Recorder."""
    return Recorder(flyrec, stock, tmp_path)


@pytest.fixture
def network(flyrec, tmp_path):
    """Listeners, agents and their clients. See Network."""
    one = Network(flyrec, tmp_path)
    yield one
    one.close()


@pytest.fixture
def namespaces():
    if subprocess.run(["unshare", "-mn", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("namespaces need root")
