# SPDX-License-Identifier: MIT
"""What the kernel makes of sqlhist's commands. Each script must leave tracefs as it found it."""
import re

import pytest

pytestmark = [pytest.mark.needs("hist triggers"), pytest.mark.usefixtures("short_grace_periods")]

CALL_TIME = ("'SELECT ret, TIMESTAMP_DELTA_USECS AS lat FROM sys_enter_getppid "
             "JOIN sys_exit_getppid ON common_pid = common_pid'")
RESET = "flyrec reset"


def test_a_synthetic_event_is_recorded_and_reset_removes_it(machine):
    result = machine.run(f"""
        flyrec sqlhist -e -n call_time {CALL_TIME} >/dev/null
        state >made
        flyrec sqlhist -e -n call_time {CALL_TIME} 2>&1 >/dev/null || echo status $?
        state | cmp - made
        record -e call_time bash -c 'echo $PPID >parent'
        {RESET}""", before=RESET)
    assert re.fullmatch(r"flyrec: dynamic_events: .*exists\nstatus \d\n", result.stdout)
    calls = re.findall(r"ret=(\d+),? lat=(\d+)", machine.report())
    assert machine.text("parent").strip() in dict(calls)
    assert all(int(lat) < 60e6 for _, lat in calls)


@pytest.mark.either_kernel
def test_a_failure_is_taken_back_and_a_recording_is_spared(machine):
    """The kernel refuses the last line, once the one before has changed the clock."""
    result = machine.run(f"""
        flyrec sqlhist -n call_time {CALL_TIME} >/dev/null
        flyrec sqlhist -e -n call_time {CALL_TIME} 'WHERE ret == "text"' 2>&1 || true
        flyrec sqlhist -e -B sql 'SELECT pid FROM sched_waking WHERE comm == 1' 2>&1 || true
        begin held -e sched_process_exec
        flyrec sqlhist -e -n call_time {CALL_TIME} 2>&1 || true
        end held $recorder""", before=RESET)
    assert "events/syscalls/sys_exit_getppid/trigger: the kernel" in result.stdout
    assert "instances/sql/events/sched/sched_waking/trigger: the kernel" in result.stdout
    assert "is recording in the top buffer" in result.stdout


@pytest.mark.either_kernel
def test_printed_lines_make_a_histogram_in_an_instance(machine):
    result = machine.run(f"""
        sql='SELECT CAST(common_pid AS COMM) FROM sys_enter_getppid'
        flyrec sqlhist -e -B sql "$sql" >/dev/null
        flyrec sqlhist -B sql 'SELECT STACKTRACE, common_cpu FROM sys_enter_getppid' | bash -e
        bash -c true
        flyrec show -B sql --hist sys_enter_getppid
        {RESET} -B sql -d""")
    assert re.search(r"common_pid: bash .* hitcount: +\d", result.stdout)
    assert re.search(r"do_syscall_64(?s:.*)common_cpu: +\d+ *} hitcount", result.stdout)


@pytest.mark.kernels("6.12")
def test_actions_and_stacks(machine):
    result = machine.run(f"""
        flyrec start -e sched_process_exec; /bin/true
        flyrec sqlhist -e -n wait -m lat -T -S prev_comm 'SELECT sched_waking.STACKTRACE AS st,' \
            'TIMESTAMP_DELTA AS lat FROM sched_waking JOIN sched_switch ON pid = next_pid' >lines
        flyrec set -e wait
        sleep 0.1
        flyrec stop
        flyrec show; flyrec show -s; flyrec show --hist sched_switch
        {RESET}; flyrec snapshot -f""", before=RESET)
    assert re.search(r" wait: st=STACK:\n(=> [\w.]+\+0x.*\n)+lat=\d+", result.stdout)
    assert re.search(r"max: +\d+ +prev_comm: \S", result.stdout)
    assert "the kernel discards the events in the top buffer" in result.stderr
    assert "Snapshot taken" in result.stdout
