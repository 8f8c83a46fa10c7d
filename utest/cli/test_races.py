# SPDX-License-Identifier: MIT
"""The threaded readers give what one thread does. scripts/stress adds ThreadSanitizer."""
import json
import os

import pytest

from harness import faults
from harness.samples import MIXED

# Enough for every thread to take several slices.
INPUTS = ["-i", MIXED] * 6
COMMANDS = ["report", "report -F sched_switch:next_pid>0 -w", "summary --json",
            "export --format perfetto", "export --format jsonl"]


@pytest.mark.parametrize("command", COMMANDS)
def test_threads_change_nothing(command, flyrec, fast_flyrec):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("with one CPU there is one thread")
    alone = fast_flyrec(*command.split(), *INPUTS,
                        preexec_fn=lambda: os.sched_setaffinity(0, [min(cpus)])).stdout
    assert len(alone) > 1000
    for _ in range(faults.trial_count(1, 3)):
        assert flyrec(*command.split(), *INPUTS).stdout == alone


def test_a_diff_reads_its_two_traces_apart(flyrec):
    found = json.loads(flyrec("diff", "--json", MIXED, MIXED).stdout)
    assert found["before"] == found["after"] and found["cpu_time"] and not found["changes"]
