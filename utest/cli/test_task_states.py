# SPDX-License-Identifier: MIT
"""sched_switch's prev_state, whose bits have changed between kernels."""
import json

import pytest

from harness.perfetto import export
from harness.tracegen import Id, Trace

OLD = {1: "S", 2: "D", 0: "R", 4: "T", 64: "x"}
NEW = {1: "S", 2: "D", 0: "R", 4: "T", 8: "t", 32: "Z", 64: "P", 128: "I"}
# The letters of the print format, the bit of preemption, and what each value means.
KERNELS = {
    "3.2": ("SDTtZXxKW", 512, {**OLD, 16: "Z", 130: "DK"}),
    "3.10": ("SDTtZXxKWP", 1024, {**OLD, 16: "Z", 512: "P"}),
    "4.4": ("SDTtZXxKWPN", 2048, {**OLD, 512: "P", 1026: "I"}),
    "4.9": ("SDTtZXxKWPN", 4096, {**OLD, 512: "P", 1026: "I"}),
    "4.14.0": ("SDTtXZPI", 4096, dict(enumerate("RSDTtXZPI"))),
    "4.14.300": ("SDTtXZPI", 256, NEW),
    "7.0": ("SDTtXZPI", 256, NEW),
}


def switches(folder, release, states, has_uname=True):
    """Tasks 10, 11... leave the CPU in these states, and then run again."""
    letters, preempted, _ = KERNELS[release]
    flags = ", ".join(f'{{ {1 << bit}, "{letter}" }}' for bit, letter in enumerate(letters))
    trace = Trace()
    switch = trace.add_format("sched", "sched_switch", [
        "char prev_comm[16]", "pid_t prev_pid", "int prev_prio", "long prev_state",
        "char next_comm[16]", "pid_t next_pid", "int next_prio"],
        f'"%s%s", __print_flags(REC->prev_state, "|", {flags}), '
        f'REC->prev_state & {preempted:#x} ? "+" : ""')
    if has_uname:
        trace.add_option(Id.UNAME, f"Linux host {release} x86_64")
    turns = [(0, 0), *enumerate(states, 10), *enumerate([1] * len(states), 10)]
    for at, ((pid, state), (following, _)) in enumerate(zip(turns, turns[1:])):
        trace.top.cpu(0).event(1000 * (1 + at), switch(
            pid, prev_pid=pid, prev_state=state, next_pid=following, prev_prio=120, next_prio=120))
    return trace.write(folder / "t.dat")


@pytest.mark.parametrize("release, has_uname", [*((name, True) for name in KERNELS),
                                                ("4.14.0", False), ("7.0", False)])
def test_perfetto_gets_the_state_that_the_kernel_meant(flyrec, tmp_path, release, has_uname):
    _, preempted, meanings = KERNELS[release]
    meanings = {preempted: "R+", **meanings}
    found = export(flyrec, tmp_path, switches(tmp_path, release, meanings, has_uname),
                   states=f"select end_state from sched order by ts limit {len(meanings)}")
    assert [state for state, in found["states"]] == list(meanings.values())


@pytest.mark.parametrize("release", KERNELS)
def test_only_a_task_that_was_running_waits_for_the_cpu(flyrec, tmp_path, release):
    _, preempted, meanings = KERNELS[release]
    meanings = {preempted: "R", **meanings}
    summary = json.loads(flyrec("summary", "--json", switches(tmp_path, release, meanings)).stdout)
    assert {row["pid"] for row in summary["worst_waits"]} == {
        pid for pid, letter in enumerate(meanings.values(), 10) if letter == "R"}
