# SPDX-License-Identifier: MIT
"""profile, and --profile and -H in record and start. Machine.run() checks what they leave."""
import re

import pytest

from harness.task_profiles import rows_of

LSEEK, CALLS = "sys_enter:8", 300
HOOK = "sys_enter_lseek,__syscall_nr/syscalls:sys_exit_lseek,__syscall_nr,s"
EVENTS = {"sched:sched_switch", "sched:sched_wakeup", "sched:sched_process_exec",
          "exceptions:page_fault_user", "raw_syscalls:sys_enter", "raw_syscalls:sys_exit",
          "irq:irq_handler_entry", "irq:irq_handler_exit", "irq:softirq_raise",
          "irq:softirq_entry", "irq:softirq_exit"}


def rows_of_task(text, name):
    pid = int(re.search(rf"^task: {name}-(\d+)$", text, re.M)[1])
    return {key: row for (block, key), row in rows_of(text).items() if block == pid}


@pytest.mark.kernels("6.12")
def test_a_profile_live_and_from_a_file(machine, flyrec, newest_stock):
    machine.run(f"""
        mkdir empty; cd empty
        flyrec profile -F -c -l '*sys_lseek' -l '*sys_clock_nanosleep' -o ../live \
            sh -c 'count-calls {CALLS}; sleep 0.2' 2>../live.err
        ls -A >../left; cd ..
        record -F -H '{HOOK}' count-calls {CALLS}
        refused -H sys_enter_lseek,nr/sys_exit_lseek,ret true >refusal
        flyrec start -B p --profile
        cat $T/instances/p/set_event >events
        grep -h ^stack $T/instances/p/events/sched/sched_{{switch,wakeup}}/trigger >triggers
        flyrec reset -B p -d""", symbols=True)
    live = machine.text("live")
    assert machine.text("left") == "" and "none lost" in machine.text("live.err")
    calls, sleep = rows_of_task(live, "count-calls"), rows_of_task(live, "sleep")
    assert calls[LSEEK].count == calls["func: __x64_sys_lseek()"].count == CALLS
    assert sleep["sys_enter:230"].total >= 200_000_000
    assert "do_nanosleep (0x" in "".join(sleep["sched_switch:S"].tree)

    path = machine.dir / "trace.dat"
    assert f"\n{HOOK}\n" in machine.dump("--options")
    ours = rows_of_task(flyrec("report", "--profile", path).stdout, "count-calls")
    theirs = rows_of_task(newest_stock("report", "--profile", path).stdout, "count-calls")
    assert ours == theirs and ours["sys_enter_lseek:0x8"].count == CALLS
    assert f"100% ({CALLS}) time:" in ours["sys_enter_lseek:0x8"].tree[2]
    assert "sys_enter_lseek has no field nr; choose from __syscall_nr" in machine.text("refusal")

    assert set(machine.text("events").split()) == EVENTS
    assert machine.text("triggers") == "stacktrace:unlimited\n" * 2


@pytest.mark.kernels("6.12")
def test_a_live_profile_times_nothing_across_a_loss(machine):
    """The recorder is stopped while its small buffer overflows, while one task sleeps."""
    machine.run("""
        flyrec profile -S -e raw_syscalls -F -c -b 16 --stderr sh -c '
            sleep 1000 & echo $! >sleeper; sleep 0.5
            kill -STOP $PPID; count-calls 20000; kill -CONT $PPID
            kill $!; wait' 2>live""")
    live = machine.text("live")
    assert re.search(r"^THE TRACE IS NOT WHOLE\..* events were lost", live, re.M)
    assert 0 < rows_of_task(live, "count-calls")[LSEEK].count < 20000
    assert (int(machine.text("sleeper")), "sys_enter:230") not in rows_of(live)
