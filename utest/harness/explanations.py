# SPDX-License-Identifier: MIT
"""What the tests of `explain` share: a fixture that runs it, and views of its JSON."""
import json

import pytest

from harness.scheduler import US
from harness.tracegen import Trace


@pytest.fixture(name="explain")
def explain_fixture(flyrec, tmp_path):
    """The JSON for a file or a generated trace. Its states and parts must add up."""
    def run(trace, *args):
        path = trace.write(tmp_path / "t.dat") if isinstance(trace, Trace) else trace
        found = json.loads(flyrec("explain", "--json", path, *args).stdout)
        total = found["subject"]["total"]
        assert sum(found["states"].values()) in (0, total)
        assert len(found["parts"]) == 100 or sum(part["total"] for part in found["parts"]) == total
        assert sum(value for key, value in found.get("spike", {"all": total}).items()
                   if key != "stack") == total
        return found
    return run


def cause(found):
    return found["cause"]["kind"], found["cause"]["name"], found["cause"]["total"] / US


def parts(found):
    return {(part["kind"], part["name"]): part["total"] / US for part in found["parts"]}


def notes(found):
    return " ".join(found["notes"])
