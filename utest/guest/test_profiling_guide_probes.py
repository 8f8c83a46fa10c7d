# SPDX-License-Identifier: MIT
"""The commands of the guide to profiling that set probes, as they are written there."""
import json

import pytest

from harness.profiles import profiling_guide
from harness.programs import Program


@pytest.mark.kernels("6.1")
def test_the_guide_times_each_call(guest, flyrec):
    source, _, commands = profiling_guide()
    (guest.dir / "words.cc").write_text(source)
    Program("g++")("-O2", "words.cc", "-o", "words", cwd=guest.dir)
    guest.run(commands)
    spans = json.loads(flyrec("summary", "--json", guest.dir / "calls.dat").stdout)["spans"]
    assert [(row["name"].split("(")[0], row["count"]) for row in spans] == [
        ("words::count_distinct", 1)]
