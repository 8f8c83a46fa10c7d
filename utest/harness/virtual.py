# SPDX-License-Identifier: MIT
"""Generated traces of a KVM host and of its guest, both timed in TSC ticks."""
from harness.tracegen import Id, Trace

HOST_ID, GUEST_ID = 0x111, 0x222
HOST_START, GUEST_START = 10**10, 10**9
OFFSET = HOST_START - GUEST_START
KERNEL = 0xffffffff81000000
# Inside a function, at the start of one, in user space, and past the last symbol.
ADDRESSES = (KERNEL + 0x10, KERNEL + 0x100, 0x401000, KERNEL + 0x300)
# Thread 600 runs another guest.
VCPUS = {500: 0, 501: 1, 600: 0}


def host_trace(vcpus=VCPUS, trace_id=HOST_ID, clock="tsc2nsec", **layout):
    """Each thread enters and leaves its guest at each of ADDRESSES. A tick is half a nanosecond."""
    trace = Trace(clock=clock, **layout)
    enter = trace.add_format("kvm", "kvm_entry", ["unsigned int vcpu_id", "u64 rip"],
                             '"vcpu %u, rip 0x%llx", REC->vcpu_id, REC->rip')
    leave = trace.add_format(
        "kvm", "kvm_exit", ["unsigned int exit_reason", "u64 guest_rip", "u32 isa", "u64 info1",
                            "u64 info2", "unsigned int vcpu_id"],
        '"vcpu %u rip 0x%llx", REC->vcpu_id, REC->guest_rip')
    if clock == "tsc2nsec":
        trace.add_tsc2nsec(1 << 20, 21, 77)
    if trace_id:
        trace.add_option(Id.TRACEID, trace.uint(8, trace_id))
    for cpu, (pid, vcpu) in enumerate(vcpus.items()):
        trace.tasks[pid] = f"CPU {vcpu}/KVM"
        for turn, address in enumerate(ADDRESSES):
            ts = HOST_START + 10000 * turn + 100 * cpu
            trace.top.cpu(cpu).event(ts, enter(pid, vcpu_id=vcpu, rip=address))
            trace.top.cpu(cpu).event(ts + 5000, leave(pid, vcpu_id=vcpu, guest_rip=address, isa=1,
                                                      exit_reason=12))
    return trace


def guest_trace(cpus=2, trace_id=GUEST_ID, clock="x86-tsc", **layout):
    """Each CPU has one `tick`, 2,000 ticks after GUEST_START."""
    trace = Trace(clock=clock, **layout)
    trace.tick = trace.add_format("test", "tick", ["int n"], '"n=%d", REC->n')
    if trace_id:
        trace.add_option(Id.TRACEID, trace.uint(8, trace_id))
    trace.symbols = {KERNEL: "default_idle", KERNEL + 0x100: "second", KERNEL + 0x200: "last"}
    trace.tasks[7] = "worker"
    for cpu in range(cpus):
        trace.top.cpu(cpu).event(GUEST_START + 2000, trace.tick(7, n=cpu))
    return trace


def guest_option(host, trace_id, threads, name=""):
    """The body of the option by which `host` names a guest."""
    return (name.encode() + b"\0" + host.pack("QI", trace_id, len(threads)) +
            b"".join(host.pack("Ii", *pair) for pair in enumerate(threads)))
