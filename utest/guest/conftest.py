"""Fixtures that only guest tests use."""
import pytest

from harness.ftrace import Machine


@pytest.fixture
def machine(guest, stock):
    """The guest, for scripts that must leave tracefs as they found it."""
    return Machine(guest, stock)
