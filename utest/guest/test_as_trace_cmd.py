# SPDX-License-Identifier: MIT
"""What a user of trace-cmd brings along: scripts, and the habit of pressing Tab."""
import re

import pytest

from harness.completion import completion_script
from harness.ftrace import HIDE_KALLSYMS

pytestmark = [pytest.mark.kernels("6.1"), pytest.mark.usefixtures("short_grace_periods")]

LINK = 'mkdir bin; ln -s "$(command -v flyrec)" bin/trace-cmd; PATH=$PWD/bin:$PATH\n'
PROMPT = "Hit Ctrl^C to stop recording\n"
EXEC = "-e sched_process_exec"
# A command in the background would ignore SIGINT without job control.
INTERRUPT = """interrupt() {
    local awaited=$1; shift
    set -m; "$@" & set +m
    until eval "$awaited"; do kill -0 $!; sleep 0.1; done
    kill -INT $!; wait $!
}
"""

SCRIPT = r"""
trace-cmd list -e sched_switch | grep -q sched:sched_switch
trace-cmd start -B mine -b 256 -C global -e sched_switch -e sched_waking -f 'pid > 0'
trace-cmd stat -B mine | grep -q sched_switch
sleep 0.1
trace-cmd stop -B mine
trace-cmd extract -B mine -o extracted.dat
trace-cmd reset -B mine -d
trace-cmd record -e sched:sched_process_exec -o recorded.dat /bin/true
trace-cmd split -i recorded.dat -o piece -e 1
"""


def test_a_script_runs_through_a_link(machine):
    machine.run(LINK + SCRIPT)
    assert machine.kinds("extracted") == {"sched_switch", "sched_waking"}
    assert "filename=/bin/true" in machine.report(name="recorded")
    assert len(list(machine.dir.glob("piece*"))) == 1


def test_only_the_status_of_the_command_is_dropped(machine):
    result = machine.run(LINK + f"""
        status() {{ "$@" >>stdout && echo 0 || echo $?; }}
        status trace-cmd record {EXEC} false
        status trace-cmd start -B x {EXEC} false
        status trace-cmd start -B y {EXEC} None
        status grep -q sched_process_exec $T/instances/y/set_event
        status flyrec start -B y {EXEC} false
        status flyrec start -B y {EXEC} None
        status trace-cmd start -B y -F {EXEC} None
        status trace-cmd record {EXEC} None
        status trace-cmd record -e absent true
        flyrec reset -a -d""")
    assert result.stdout.split() == ["0", "0", "0", "0", "1", "127", "127", "127", "2"]
    assert result.stderr.count("cannot run None") == 4
    assert machine.text("stdout") == "" and "trace.dat: " in result.stderr


def test_a_missing_instance_does_not_stop_a_clean_up(guest):
    result = guest.run(LINK + f"""
        trace-cmd start {EXEC} -B here {EXEC}
        trace-cmd stop -B gone; trace-cmd reset -B gone -d; trace-cmd reset -B gone -B here -d
        cat $T/tracing_on $T/set_event
        flyrec reset -B gone || echo $?; trace-cmd reset""")
    assert result.stdout.split() == ["1", "sched:sched_process_exec", "2"]
    assert result.stderr.count("there is no instance 'gone'") == 4


def test_all_includes_the_top_buffer(machine):
    result = machine.guest.run(LINK + HIDE_KALLSYMS + f"""
        trace-cmd start {EXEC} -B x -e sched_process_fork; /bin/true
        flyrec stop -a; cat $T/tracing_on
        trace-cmd stop -a; cat $T/tracing_on
        trace-cmd extract -a
        trace-cmd restart -a; cat $T/tracing_on
        trace-cmd reset -a -d; cat $T/set_event; ls $T/instances""")
    assert result.stdout.split() == ["1", "0", "1"]
    assert machine.kinds() == {"sched_process_exec", "sched_process_fork"}


def test_the_files_of_the_cpus_last_while_it_records(machine):
    result = machine.run(LINK + f"""
        echo mine >t.dat.cpu1; mkdir temp
        trace-cmd record {EXEC} -B x {EXEC} -o t.dat sh -c 'echo t.dat.*cpu*; cp t.dat.cpu0 stale
                                                            echo yours >t.dat.x.cpu1'
        cp stale temp/u.dat.cpu0
        trace-cmd restore -o t.dat temp/u.dat.cpu0 || true
        trace-cmd record {EXEC} --temp temp -o $PWD/u.dat sh -c 'echo temp/*cpu*' 2>second.err
        flyrec record -q {EXEC} -o v.dat sh -c 'echo v.dat.cpu*'""")
    assert result.stdout.splitlines() == ["t.dat.cpu0 t.dat.cpu1 t.dat.x.cpu0 t.dat.x.cpu1",
                                          "temp/u.dat.cpu0 temp/u.dat.cpu1", "v.dat.cpu*"]
    assert "t.dat.cpu1 exists, and is left as it is" in result.stderr
    assert "temp/u.dat.cpu0 only showed that flyrec was recording" in result.stderr
    assert "exists" not in machine.text("second.err")
    assert {path.name: path.read_text() for path in machine.dir.glob("**/*cpu*")} \
        == {"t.dat.cpu1": "mine\n", "t.dat.x.cpu1": "yours\n"}


def test_a_boot_tracer_keeps_what_is_being_traced(machine):
    machine.guest.run(LINK + INTERRUPT + HIDE_KALLSYMS + f"""
        trace-cmd start -C mono {EXEC} -f 'filename ~ "*echo"' -e sched_process_fork
        /bin/echo early; trace-cmd set -v -e sched_process_fork
        trace-cmd record -K -C global true 2>refusal || true
        trace-cmd record -K --last 1s true 2>>refusal || true
        trace-cmd start -K -p function 2>>refusal || true
        trace-cmd start -K -e sys_enter_sync -R hist:keys=common_timestamp 2>>refusal || true
        /bin/echo refused
        trace-cmd stop; trace-cmd start -K -e sys_enter_getppid; /bin/echo restarted
        interrupt '[ -e trace.dat.cpu1 ] && grep -q Hit log && /bin/echo >late' \\
            trace-cmd record -q -K -a --no-filter --poll -s 10000 --compression none \\
            --file-version 6 >log
        cat $T/tracing_on $T/set_event >left; trace-cmd reset""")
    assert machine.text("log") == PROMPT
    assert re.findall(r"to change its (\w+)", machine.text("refusal")) \
        == ["clock", "tracer", "clock"]
    assert "a flight recorder" in machine.text("refusal")
    execs = [event for event in machine.events() if event.name == "sched_process_exec"]
    assert [(event.comm, event.text.split()[0]) for event in execs] \
        == [("echo", "filename=/bin/echo")] * 4
    assert "sched_process_fork" in machine.kinds()
    assert sorted(machine.text("left").split()) \
        == ["0", "sched:sched_process_exec", "syscalls:sys_enter_getppid"]


def test_continuing_keeps_earlier_probes_and_the_size(machine):
    result = machine.guest.run(HIDE_KALLSYMS + """
        flyrec record -q -k -b 64 --kprobe ksys_sync -o first.dat true 2>/dev/null
        flyrec restart; sync; cat $T/buffer_size_kb
        flyrec record -q -K -b 8 --profile -v -e raw_syscalls -e exceptions -e irq -e sched true
        cat $T/buffer_size_kb $T/current_tracer; flyrec reset""")
    before, after, tracer = result.stdout.split()
    assert (after, tracer) == (before, "nop")
    assert "ksys_sync" in machine.kinds()


def test_a_profile_leaves_a_busy_top_buffer_alone(machine):
    hook = "sys_enter_sync,__syscall_nr/sys_exit_sync,__syscall_nr"
    result = machine.run("record --profile -F sync", before=f"flyrec start -H {hook}",
                         after="flyrec reset")
    assert f"use 'flyrec report --profile -H {hook}'" in result.stderr
    assert "will time no kernel functions" in result.stderr and "no effect" not in result.stderr
    assert "sys_enter" in machine.kinds() and "funcgraph_entry" not in machine.kinds()


def test_record_borrows_a_finished_trace(machine):
    result = machine.run("record -e sched_process_fork sh -c 'echo MARKER >$T/trace_marker'",
                         before=LINK + f"""
        trace-cmd start "-p function " -l ksys_sync "{EXEC} " -s 1 --date; /bin/echo
        trace-cmd stop; trace-cmd extract -a -b 1 -o first.dat""", after="trace-cmd reset")
    assert "sched_process_exec" in machine.kinds("first")
    assert "current_tracer:function" in machine.text("state.after")
    assert "busy" not in result.stderr
    assert [event.text.split()[-1] for event in machine.events()] == ["MARKER"]


@pytest.mark.parametrize("setup", [
    "/bin/true; flyrec stop",
    "flyrec stop; flyrec clear; flyrec set -v -e sys_enter_sync -R traceon",
], ids=["unread events", "a trigger"])
def test_record_leaves_a_stopped_trace_that_is_still_wanted(machine, setup):
    count = "grep ^entries $T/per_cpu/cpu*/stats | md5sum"
    result = machine.run("record -e sched_process_fork true",
                         before=f"flyrec start {EXEC}; {setup}; {count}",
                         after=f"{count}; flyrec reset")
    assert "the top buffer is busy" in result.stderr and "-K goes on with" in result.stderr
    before, after = result.stdout.splitlines()
    assert before == after


def test_reset_keeps_the_chosen_kinds(guest):
    result = guest.run(r"""
        printf '%s\n' 'p:k ksys_sync' 'r:kr ksys_sync' 's:sy int x' 'e:ep sched.sched_switch' \
            >>$T/dynamic_events
        printf '%s\n' 'p:u /bin/true:0x1000' 'r:ur /bin/true:0x1000' >>$T/uprobe_events
        for kinds in '-k all' '-k kprobe -k uretprobe -k synth -k eprobe' '-k synth' ''; do
            flyrec reset $kinds; echo $(sed 's/\s.*//; s|.*/||' $T/dynamic_events | sort)
        done""")
    assert result.stdout.splitlines() == ["ep k kr sy u ur", "ep k sy ur", "sy", ""]


def test_list_adds_parameters(guest):
    assert guest.run("flyrec list --proto -f '^vfs_read$'").stdout \
        == "vfs_read(struct file *file, char *buf, size_t count, loff_t *pos)\n"


def test_completion_offers_the_kernels_names(guest):
    offers = {
        "flyrec record -e sched_swi": "sched_switch",
        "flyrec start -e irq:irq_h": "irq_handler_entry irq_handler_exit",
        "flyrec record -e sched -p function_": "function_graph",
        "flyrec record -C mo": "mono mono_raw",
    }
    assert guest.run(completion_script(*offers)).stdout.splitlines() == list(offers.values())
