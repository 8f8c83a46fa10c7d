# SPDX-License-Identifier: MIT
"""Thread states from flyrec:task_switch, which a recording without root has."""
import json

from harness.events import trace_of_kernel

RUNNING, PREEMPTED, SLEEPING, ENDED = range(4)


def test_states_add_up_and_no_preemptor_is_guessed(flyrec, tmp_path):
    trace = trace_of_kernel()
    switch = trace.add_format("flyrec", "task_switch", ["unsigned int state"], '"%u", REC->state')
    for ms, cpu, pid, state in [(1, 0, 1, RUNNING), (3, 0, 1, PREEMPTED), (4, 0, 2, RUNNING),
                                (5, 0, 2, ENDED), (10, 1, 1, RUNNING), (11, 1, 1, SLEEPING),
                                (31, 0, 1, RUNNING), (35, 0, 1, ENDED)]:
        trace.top.cpu(cpu).event(ms * 10**6, switch(pid=pid, state=state))
    path = trace.write(tmp_path / "t.dat")
    rows = json.loads(flyrec("summary", "--json", path).stdout)["thread_states"]
    assert {row["name"]: [row[state] / 10**6 for state in ("running", "runnable", "sleeping")]
            for row in rows} == {"one": [7, 7, 20], "two": [1, 0, 0]}
    text = flyrec("summary", path).stdout
    assert "Preempted at 0.003000 by a task that the trace does not name." in text
