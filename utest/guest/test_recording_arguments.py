# SPDX-License-Identifier: MIT
"""Every way of recording stores the BTF when events have arguments, and only then."""
import json

import pytest

from harness.recordings import SHELL_FUNCTIONS

pytestmark = [pytest.mark.kernels("7"), pytest.mark.usefixtures("short_grace_periods")]

PRELUDE = SHELL_FUNCTIONS + """
opens=(-p function -l do_sys_openat2)
"""
NAMED = "do_sys_openat2(dfd=4294967196, filename=0x"


def has_btf(flyrec, path):
    return "[BTF, " in flyrec("dump", path).stdout


def assert_named(flyrec, newest_stock, path):
    ours, theirs = ([line for line in reader("report", "-i", path).stdout.splitlines()
                     if NAMED in line] for reader in (flyrec, newest_stock))
    assert ours and ours == theirs, path.name


def test_record_and_stream(machine, flyrec, newest_stock):
    result = machine.run(PRELUDE + """
        flyrec record -p function_graph -O funcgraph-args -l do_sys_openat2 -l v9fs_file_open \\
            -F -o graph.dat cat $PWD/state.before >/dev/null
        flyrec record "${opens[@]}" -F -o off.dat cat /dev/null
        echo 1 >$T/options/func-args
        flyrec record "${opens[@]}" -F --splice -o already-on.dat cat /dev/null
        flyrec record -e sched_switch -o no-tracer.dat true
        flyrec stream "${opens[@]}" -F cat /dev/null
        echo 0 >$T/options/func-args""", symbols=True)
    assert NAMED in result.stdout
    for name in ("graph", "already-on"):
        assert_named(flyrec, newest_stock, machine.dir / f"{name}.dat")
    assert not any(has_btf(flyrec, machine.dir / f"{name}.dat") for name in ("off", "no-tracer"))
    rows = flyrec("export", "--format", "jsonl", "-F", "funcgraph_entry", machine.dir / "graph.dat")
    calls = {row["func"]: row["arguments"]
             for row in (json.loads(line)["fields"] for line in rows.stdout.splitlines())}
    assert calls["do_sys_openat2"]["dfd"] == -100
    assert list(calls["v9fs_file_open"]) == [f"arg{n}" for n in range(1, 7)]


def test_extract_goes_by_the_events(machine, flyrec, newest_stock):
    machine.run(PRELUDE + """
        flyrec start -B a "${opens[@]}" -O func-args
        cat /dev/null
        echo 0 | tee $T/{,instances/a/}options/func-args
        flyrec extract -B a -o with.dat
        cat /dev/null
        flyrec extract -B a -o without.dat
        flyrec reset -B a -d""", symbols=True)
    assert_named(flyrec, newest_stock, machine.dir / "with.dat")
    assert "do_sys_openat2\n" in flyrec("report", machine.dir / "without.dat").stdout
    assert not has_btf(flyrec, machine.dir / "without.dat")


def test_flight_recorder_listener_and_agent(machine, flyrec, newest_stock):
    machine.run(PRELUDE + """
        opens+=(-O func-args)
        flyrec record --session fr --daemonize --last 1min "${opens[@]}" -o flight.dat
        cat /dev/null
        flyrec session save fr
        flyrec session stop fr
        flyrec listen -p 7061 -o heard >/var/tmp/listen.log 2>&1 & servers=($!)
        flyrec agent -p 7062 >/var/tmp/agent.log 2>&1 & servers+=($!)
        await '[[ -s /var/tmp/listen.log && -s /var/tmp/agent.log ]]'
        flyrec record -N 127.0.0.1:7061 "${opens[@]}" -F cat /dev/null
        flyrec record -o local.dat -B a -e sched_switch -A far@127.0.0.1:7062 "${opens[@]}" \\
            cat /dev/null
        kill -INT ${servers[@]}; wait""", symbols=True)
    heard, = machine.dir.glob("heard*.dat")
    for path in (machine.dir / "flight.dat", heard, machine.dir / "local-far.dat"):
        assert_named(flyrec, newest_stock, path)
    assert not has_btf(flyrec, machine.dir / "local.dat")
