# SPDX-License-Identifier: MIT
"""Requests that are refused before the kernel is asked anything."""
import shlex

import pytest

MISTAKES = {
    "-l vfs_read": "nothing to record",
    "-B a": "nothing to record",
    "--preset disk": "there is no preset 'disk'; choose from default, cpu, io, rt, spans",
    "--preset io,": "there is no preset ''",
    "-e ''": "-e: the value is empty",
    "-f 'pid == 1' -e sched": "-f: must come after the -e",
    "-e sched -B a -R stacktrace": "-R: must come after the -e",
    "-e sched -R '!traceoff'": "-R: give one trigger to add",
    "-e sched -P 12,x": "-P: ",
    "-e sched -P 0": "-P: ",
    "-e sched -M 0-1": "not a hexadecimal mask",
    "-e sched -M 1,2": "not a hexadecimal mask",
    "-e sched -M 0": "holds no CPU",
    "-e sched -b 0": "not between 1 KiB",
    "-e sched -C mono -B a -C boot": "all buffers share one clock",
    "-e sched -C mono --tsc2nsec": "would garble mono",
    "-B ../a -e sched": "cannot name an instance",
    "-p function -p function_graph": "a buffer has one tracer",
    "-p wakeup_rt -B a -p irqsoff": "the worst case of one latency tracer",
    "-p wakeup --threshold 5": "--threshold exists only machine-wide",
    "-p timerlat --period 1500ns": "--period: the kernel takes only whole microseconds",
    "-p function -l '!a'": "leave functions out with -n",
    "-p function -O func_stack_trace": "would lock the machine up",
    "-p function -O func_stack_trace -l '*'": "would lock the machine up",
    "-p function -O func_stack_trace -l a:traceoff": "would lock the machine up",
    "-p function_graph -g a": "-g exists only machine-wide",
    "-p function_graph --max-graph-depth 1": "--max-graph-depth exists only machine-wide",
    "-p function -l a --func-stack": "--func-stack exists only machine-wide",
    "-p timerlat": "timerlat exists only machine-wide",
    "-e sched -D": "-D exists only machine-wide",
    "-e sched --cmdlines-size 9": "--cmdlines-size exists only machine-wide",
    "-e sched --lift-kptr-restrict": "--lift-kptr-restrict exists only machine-wide",
}


@pytest.mark.parametrize("flags", MISTAKES)
def test_refused(flyrec, tmp_path, flags):
    output = tmp_path / "trace.dat"
    output.write_text("older")
    # With -F and no command, even a request that was wrongly accepted never reaches the kernel.
    result = flyrec("record", "--private", "-F", "-o", output, *shlex.split(flags), status=2)
    assert MISTAKES[flags] in result.stderr
    assert output.read_text() == "older"


def test_only_the_command_needs_one(flyrec, tmp_path):
    result = flyrec("record", "--private", "-F", "-e", "sched", cwd=tmp_path, status=2)
    assert "-F records only the command, and there is none" in result.stderr
