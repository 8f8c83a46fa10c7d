# SPDX-License-Identifier: MIT
"""What `record` records with nothing chosen, and with --preset."""
import re

import pytest

from harness.recordings import SHELL_FUNCTIONS

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
EVERYWHERE = {"sched_switch", "sched_waking", "sched_wakeup", "sched_wakeup_new", "task_newtask",
              "sched_process_exec", "hrtimer_start", "hrtimer_expire_entry", "softirq_entry"}
# The stranger sleeps, through the same system call as the command, until the recording is over.
STRANGER = "cp $(command -v sleep) /run/nap; (while /run/nap 0.05; do :; done) 2>/dev/null &"
END_STRANGER = "rm /run/nap; wait $! || true"


def description(flyrec, path):
    text = flyrec("dump", "--options", path).stdout
    return [dict(line.split(" ", 1) for line in option.splitlines())
            for option in re.findall(r"(?s)Option RECORDING, \d+ bytes\]\n(.*?)\n\n", text)
            if not option.startswith(("command-", "block-devices"))]


@pytest.mark.kernels("5.10", "6.1")
def test_the_default(machine, flyrec):
    result = machine.run(f"""
        {STRANGER}
        record bash -c 'echo "B|$$|request" >$T/trace_marker; sleep 0.3
            annotated mark=hello; : a-secret'
        {END_STRANGER}""")
    said, closing = result.stderr.splitlines()
    assert said == ("flyrec: recording scheduling, interrupts, timers, block requests, kernel "
                    "stacks of waits, the program's waiting system calls, spans (preset default)")
    assert closing.endswith("none lost")
    events = machine.events()
    assert EVERYWHERE <= {event.name for event in events if not event.buffer}
    assert {(event.name, event.text.split("|")[-1]) for event in events} >= {
        ("print", "request"), ("mark", "hello")}
    assert {(event.buffer, event.comm) for event in events
            if event.name.endswith("nanosleep")} == {("command", "sleep")}
    own = [event for event in events if event.comm == "sleep" and not event.buffer]
    switches = {(re.search(r"(\S+) ==>", event.text)[1], after.name == "kernel_stack")
                for event, after in zip(own, own[1:]) if event.name == "sched_switch"}
    assert ("S", True) in switches
    assert all(has_stack == (state in ("S", "D")) for state, has_stack in switches)

    calls, recording = description(flyrec, machine.dir / "trace.dat")
    marker = next(event for event in events if event.name == "print")
    assert (recording["command"], recording["command-pid"]) == ("bash", marker.pid)
    assert calls == {"buffer": "command", "pids": marker.pid, "children": "1"}
    assert "a-secret" not in flyrec("dump", "--options", machine.dir / "trace.dat").stdout


@pytest.mark.kernels("6.12")
def test_presets_combine_with_other_options(machine, flyrec):
    result = machine.run("""
        record -o io.dat --preset io,default -v -e timer sleep 0.01
        record -o raw.dat --preset rt -e raw_syscalls -e sched_switch -R stacktrace sleep 0.01
        record -o cpu.dat --preset cpu bash -c 'while ((i++ < 2000)); do :; done'
        record -o noise.dat -p timerlat --stop-above-total 1us 2>/dev/null
        record -o bare.dat -p timerlat -v -e all --stack-above 0 sleep 0.02
        unshare -pf --mount-proc flyrec record -q -o inside.dat -F -M 1 taskset 1 sleep 0.01
        flyrec split -i inside.dat -o renamed --top -b calls
        flyrec list >list""")
    kinds = machine.kinds("io")
    assert "sys_enter" in kinds and not {"hrtimer_start", "sys_enter_clock_nanosleep"} & kinds
    assert "timers" not in result.stderr.splitlines()[0]
    assert {(event.buffer, event.name) for event in machine.events("raw")
            if event.name.startswith("sys_")} == {(None, "sys_enter"), (None, "sys_exit")}
    assert machine.kinds("cpu") & {"sample", "kernel_stack"} == {"sample"}
    assert {"timerlat", "irq_noise", "kernel_stack", "sched_switch"} <= machine.kinds("noise")
    assert machine.kinds("bare") == {"timerlat"}

    top, recording = description(flyrec, machine.dir / "inside.dat")
    # Not by its name: trace-cmd takes that from a switch to the task, if that is the first event.
    [pid] = {event.pid for event in machine.events("inside") if event.name == "sched_process_exec"}
    assert recording["command-pid"] == pid
    assert top == {"buffer": "", "cpus": "0", "pids": pid, "children": "0"}
    assert description(flyrec, machine.dir / "renamed.1")[1]["buffer"] == "calls"
    assert "\npresets:\n\tdefault, for " in machine.text("list")


@pytest.mark.either_kernel
def test_without_root(machine, flyrec):
    result = machine.run(SHELL_FUNCTIONS + f"""
        mkdir -m 777 /run/any; cp $(command -v flyrec) /run/any; was=$(<{PARANOID})
        for level in 2 3; do
            echo $level >{PARANOID}
            {NOBODY} /run/any/flyrec record -o /run/any/$level.dat sleep 0.2 2>$level.err
        done
        echo 2 >{PARANOID}
        {NOBODY} sleep infinity & sleeper=$!
        {NOBODY} /run/any/flyrec agent -p 7091 >/run/any/log 2>&1 & agent=$!
        await "grep -q Listening /run/any/log && grep -qx sleep /proc/$sleeper/comm"
        flyrec record -q -o client.dat -A 127.0.0.1:7091 --name a --preset default -P $sleeper true
        kill $sleeper $agent; wait
        {NOBODY} /run/any/flyrec record --preset io -e sched -o /run/any/no.dat true 2>&1 ||
            echo status $?
        echo $was >{PARANOID}; cp /run/any/*.dat .; rm -r /run/any""")
    assert "recording context switches, samples at 97 Hz, system counters" in machine.text("2.err")
    assert re.search("the kernel's events are left out: .* as root", machine.text("2.err"))
    states = [event.text for event in machine.events("2") if event.name == "task_switch"]
    assert "sleeping" in states and states[-2:] == ["running", "ended"]
    assert all((one == "running") != (after == "running") for one, after in zip(states, states[1:]))
    assert re.search("samples and context switches are left out: kernel.perf_event_paranoid is 3",
                     machine.text("3.err"))
    assert machine.kinds("3") == {"sys_counter"}
    # Call chains are not for a client of an agent that has no --allow-command.
    formats = flyrec("report", "--events", "-i", machine.dir / "client-a.dat").stdout
    assert set(re.findall(r"(?m)^name: (sys_counter|sample|task_switch)$", formats)) == {
        "sys_counter"}
    assert result.stdout.endswith("with sudo\nstatus 1\n")
