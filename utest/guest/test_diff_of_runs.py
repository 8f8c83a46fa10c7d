# SPDX-License-Identifier: MIT
"""`diff` on real recordings, whose pids, kernel threads and noise differ from run to run."""
import json

import pytest

APP = """exec 3>/sys/kernel/tracing/trace_marker
for i in 1 2 3; do echo "B|$$|nap" >&3; sleep $1; echo "E|$$" >&3; done
"""


@pytest.mark.either_kernel
def test_a_planted_slowdown_fails_the_gate(machine, flyrec):
    (machine.dir / "app.sh").write_text(APP)
    machine.run("""
        record --top -e sched -o fast.dat sh app.sh 0.01
        record --top -e sched -o slow.dat sh app.sh 1""")

    def gate(before, after, *args, status):
        return json.loads(flyrec("diff", "--json", "--fail-above", "20%", f"{before}.dat",
                                 f"{after}.dat", *args, cwd=machine.dir, status=status).stdout)

    found = gate("fast", "slow", status=3)
    assert (found["changes"][0]["table"], found["changes"][0]["name"]) == ("spans", "nap")
    tasks = {row["name"]: row["in"] for row in found["cpu_time"]}
    assert tasks["sleep"] == "both" and not any(name.startswith("flyrec") for name in tasks)
    assert gate("slow", "fast", "--only", "spans", status=0)["spans"][0]["verdict"] == "better"
