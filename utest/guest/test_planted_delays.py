# SPDX-License-Identifier: MIT
"""`record` and then `explain`, on delays that are planted in a real kernel."""
import json

import pytest

MS = 1_000_000
# Spins in a system call of the task "masker", with preemption off.
MASKER = """#include <flyrec/scriptlet.h>
static long is_over(__u32 turn, __u64 *end) { return bpf_ktime_get_ns() > *end; }
SEC("raw_tracepoint/sys_enter")
int BPF_PROG(spin, void *registers, long number)
{
    __u64 end = bpf_ktime_get_ns() + 600000000;
    char name[16];

    bpf_get_current_comm(name, sizeof(name));
    if (number == 110 && name[0] == 'm' && name[1] == 'a')
        for (int i = 0; i < 4; i++)
            bpf_loop(1 << 23, is_over, &end, 0);
    return 0;
}
"""


@pytest.fixture
def explain(flyrec, machine):
    return lambda name, *args: json.loads(
        flyrec("explain", "--json", machine.dir / name, *args).stdout)


def check(found, kind, name, least_ms=150):
    """The host may hold the guest up, so a planted delay is only the largest of its kind."""
    part = next((part for part in found["parts"] if part["kind"] == kind), {})
    assert part.get("name") == name and part["total"] > least_ms * MS, found
    return [step["text"] for step in found["path"]]


def test_the_default_recording_tells_each_cause(machine, explain):
    machine.run("""
        modprobe null_blk nr_devices=1 irqmode=2 completion_nsec=300000000
        mkdir /run/explain && mount -t cgroup2 none /run/explain
        echo +cpu >/run/explain/cgroup.subtree_control && mkdir /run/explain/limit
        echo 10000 100000 >/run/explain/limit/cpu.max
        cp $(which planted-delay) /var/tmp/planted
        DEVICE=/dev/nullb0 record -b 8M sh -c '
            /var/tmp/planted inversion chain server deadline stop disk &&
            echo $$ >/run/explain/limit/cgroup.procs && exec /var/tmp/planted work'
        rmmod null_blk; rmdir /run/explain/limit; echo -cpu >/run/explain/cgroup.subtree_control
        umount /run/explain; rmdir /run/explain; rm /var/tmp/planted""", symbols=True)
    found = {span: explain("trace.dat", "--span", span)
             for span in ("inversion", "chain", "server", "deadline", "stop", "disk", "work")}
    assert "waited on a futex for holder" in check(found["inversion"], "preempted", "hog")[0]
    steps = check(found["chain"], "sleeping", "link7")
    assert sum("waited on a pipe for link" in step for step in steps) >= 7
    assert any(step["kind"] == "running" and step["name"] == "server" and step["total"] > 150 * MS
               for step in found["server"]["path"])
    check(found["deadline"], "throttled", "victim")
    check(found["work"], "throttled", "victim")
    assert "was stopped" in " ".join(check(found["stop"], "sleeping", "debugger"))
    on_disk = " ".join(check(found["disk"], "blocked", "victim"))
    assert "in write on block device nullb0 (write)" in on_disk
    assert explain("trace.dat")["subject"]["type"] == "command"
    # The interrupts that hit the recorder's own threads are recorded too.
    assert any(event.name == "hrtimer_expire_entry" and event.comm.startswith("flyrec")
               for event in machine.events())


@pytest.mark.either_kernel
@pytest.mark.needs("timerlat", "x86", "host programs")
def test_real_time_spikes_are_split(machine, build, explain):
    build("masker", MASKER)
    machine.run("""
        cp $(which planted-delay cyclictest) /var/tmp
        record -o hog.dat -p timerlat /var/tmp/planted-delay hog
        record -o noise.dat -p osnoise /var/tmp/planted-delay hog
        record -o masker.dat -p timerlat -e masker.o /var/tmp/planted-delay masker
        record -o cyclictest.dat --preset rt -b 8M sh -c '
            /var/tmp/cyclictest -q -t1 -a1 -p90 -i10000 -b250000 --tracemark -D60 &
            while kill -0 $! 2>/dev/null; do /var/tmp/planted-delay hog; sleep 0.2; done' || true
        rm /var/tmp/planted-delay /var/tmp/cyclictest""")
    for name, kind, culprit in (("hog", "preempted", "hog"),
                                ("masker", "preemption_off", "masker")):
        found = explain(f"{name}.dat")
        assert found["subject"]["type"] == "timerlat"
        check(found, kind, culprit)
    assert explain("noise.dat")["subject"]["type"] == "osnoise"
    found = explain("cyclictest.dat")
    assert found["subject"]["type"] == "cyclictest" and found["subject"]["total"] > 250 * MS
    assert found["states"]["unknown"] == 0
