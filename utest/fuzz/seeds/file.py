# SPDX-License-Identifier: MIT
"""Inputs for file.c. Pages are tiny and mostly plain, so that most mutations hit something."""
import io
import itertools
import struct

from harness.btfgen import SIGNED, Btf, Kind
from harness.tracegen import UNCOUNTED, Id, Trace, Version6, Version7, string

(REPORT, LIST, DUMP, CONVERT, SUMMARY, PERFETTO, JSONL, CSV, FOLDED, EXPLAIN, PPROF,
 PROFILE) = range(12)
WINDOW = 2
# Between them, they have each option of file.c on and off.
CHOICES = [0, 0x5b00, 0x0012, 0x2085, 0x0468, 0x0900]
TIME_INDEX, LATENCY_TEXT, CLOCK_DRIFT, CUT = 0xf101, 0xf103, 0xf104, 0xf105
RECENT_NAMES = 0xf108
PROCMAPS, GUEST = 10, 13


def bytes_of(trace):
    out = io.BytesIO()
    (Version7 if trace.version >= 7 else Version6)(trace, out).write()
    return out.getvalue()


def scheduling(trace):
    switch = trace.add_format(
        "sched", "sched_switch",
        ["char prev_comm[16]", "int prev_pid", "int prev_prio", "long prev_state",
         "char next_comm[16]", "int next_pid", "int next_prio"],
        '"%s", __print_flags(REC->prev_state, "|", {1, "S"}, {16, "Z"})')
    waking, wakeup = (
        trace.add_format("sched", name, ["char comm[16]", "int pid", "int prio", "int target_cpu"],
                         '"%d", REC->pid') for name in ("sched_waking", "sched_wakeup"))
    irq, irq_exit = (
        trace.add_format("irq", name, ["int irq", "int ret", "__data_loc char[] name"], '""')
        for name in ("irq_handler_entry", "irq_handler_exit"))
    return [switch(1, prev_pid=1, next_pid=2, next_comm="two", prev_state=1),
            irq(2, irq=5, name="disk", common_flags=9), waking(2, pid=1), wakeup(2, pid=1, prio=9),
            irq_exit(2, irq=5), switch(2, prev_pid=2, next_pid=1, next_prio=9),
            switch(1, prev_pid=1, prev_state=16), switch(0, next_pid=2)]


def lives(trace):
    fork = trace.add_format("sched", "sched_process_fork", ["int child_pid"], '""')
    new = trace.add_format("task", "task_newtask", ["int pid", "u64 clone_flags"], '""')
    wakeup = trace.add_format("sched", "sched_wakeup_new", ["char comm[16]", "int pid", "int prio",
                                                            "int target_cpu"], '""')
    move = trace.add_format("sched", "sched_migrate_task", ["int pid"], '""')
    idle = trace.add_format("power", "cpu_idle", ["u32 state", "u32 cpu_id"], '""')
    return [fork(1, child_pid=2), new(1, pid=2, clone_flags=0x10000), wakeup(1, pid=2),
            move(1, pid=2), idle(state=1, cpu_id=1), *scheduling(trace)]


def intervals(trace):
    kinds = [("irq", "softirq_entry", "softirq_exit", ["u32 vec"]),
             ("irq_vectors", "timer_entry", "timer_exit", []),
             ("raw_syscalls", "sys_enter", "sys_exit", ["long id", "long ret", "long args[2]"]),
             ("syscalls", "sys_enter_read", "sys_exit_read", ["int __syscall_nr", "long ret"]),
             ("block", "block_rq_issue", "block_rq_complete",
              ["u32 dev", "u64 sector", "u32 nr_sector", "char rwbs[8]", "int error"])]
    return [trace.add_format(system, name, fields, '""')(1)
            for system, *names, fields in kinds for name in names]


def functions(trace):
    def add(name, *fields):
        return trace.add_format("ftrace", name, fields, '""')

    call = add("function", "unsigned long ip", "unsigned long parent_ip")
    repeats = add("func_repeats", "unsigned long ip", "unsigned long parent_ip", "u16 count",
                  "u16 top_delta_ts", "u32 bottom_delta_ts")
    entry = add("funcgraph_entry", "unsigned long func", "int depth")
    leave = add("funcgraph_exit", "unsigned long func", "unsigned long retval", "int depth",
                "u64 calltime", "u64 rettime")
    return [call(1, ip=0x1000), call(1, ip=0x2000, parent_ip=0x1004), repeats(1, count=3),
            entry(1, func=0x1000), entry(1, func=0x2000, depth=1),
            leave(1, func=0x2000, depth=1, calltime=5, rettime=9),
            leave(1, func=0x1000, rettime=99)]


def arguments(trace):
    def add(name, *fields):
        return trace.add_format("ftrace", name, [*fields, "unsigned long args[]"], '""')

    btf = Btf(trace)
    btf.function("first", a=btf.add(Kind.TYPEDEF, "t", btf.integer(4, SIGNED)), b=btf.pointer(),
                 c=btf.enum(A=1), d=btf.struct(16), variadic=True)
    trace.files.update({Id.BTF_FILE: bytes(btf), Id.MODULES_FILE: "module 1 0 - Live 0x2000\n"})
    call = add("function", "unsigned long ip", "unsigned long parent_ip")
    entry = add("fgraph_retaddr_entry", "unsigned long func", "int depth", "unsigned long retaddr")
    words = [-1, 2, 3, 4, 5, 6]
    return [call(1, ip=0x1000, args=words), call(1, ip=0x2000, args=words),
            entry(1, func=0x1000, retaddr=0x2004, args=words)]


def stacks(trace):
    kernel, user = (trace.add_format("ftrace", name, ["int size", "unsigned long caller[3]"], '""')
                    for name in ("kernel_stack", "user_stack"))
    sample = trace.add_format("flyrec", "sample", ["const char * kernel", "const char * user"],
                              '"%s %s", REC->kernel, REC->user')
    marker = trace.add_format("ftrace", "print", ["unsigned long ip", "char buf[]"],
                              '"%s", REC->buf')
    message = trace.add_format("ftrace", "bprint", ["unsigned long ip", "const char * fmt",
                                                    "u32 buf[]"], '""')
    return [message(1, fmt=3, buf=[7, 0x6968]), kernel(1, size=2, caller=[0x1004, 0x2004]),
            user(1, caller=[0x400000]), sample(1, kernel=1, user=2),
            *(marker(1, buf=text) for text in ("B|1|a\n", "C|1|n|2.5\n", "I|1|\"<i>\n", "E|1\n"))]


def annotations(trace):
    def add(name, *fields):
        return trace.add_format("flyrec", name, ["const char * name", *fields], '"%s", REC->name')

    place = ("const char * module", "const char * file", "u32 line")
    return [add("span_begin")(1, name=1), add("py_call", *place)(1, name=2, module=1, line=3),
            add("mark")(1, name=1), add("py_return", *place)(1, name=2, module=1, line=3),
            add("span_end")(1, name=1), add("flyrec_lost", "u64 count")(count=2)]


def counters(trace):
    def add(name, *fields):
        return trace.add_format("flyrec", name, ["const char * name", *fields], '""')

    system = add("sys_counter", "s64 value", "const char * unit")
    return [add("counter", "s64 value")(1, name=1, value=-4), system(name=2, value=5, unit=4),
            add("counter_real", "char value[24]")(1, name=2, value="1e9"),
            add("perf_counter", "u64 value", "u64 delta")(1, name=1, value=9, delta=2),
            add("perf_switch", "u64 value", "u64 delta")(1, name=1, value=9, delta=2),
            system(name=2, value=8, unit=4), add("flyrec_trigger", "char text[8]")(text="why")]


def ticks(trace):
    tick = trace.add_format("test", "tick", ["int n", "u16 list[2]", "void * at",
                                             "__data_loc char[] text"], '"%pS", REC->at')
    return [tick(1, n=n, at=0x1004, text='=é,"\n') for n in range(4)]


def add_options(trace):
    trace.add_option(Id.DATE, "0x1")
    trace.add_option(Id.OFFSET, "50")
    trace.add_tsc2nsec(3, 1)
    trace.add_time_shift([[(1, 70, 1, 0), (10 ** 5, 90, 2, 1)], [(1, -40, 1, 0)]])
    trace.add_option(CLOCK_DRIFT, trace.options[-1][1])
    trace.add_option(Id.CPUSTAT, "CPU: 0\noverrun: 2\ndropped events: 1\n")
    trace.add_option(Id.UNAME, "Linux host 6.1.0 x86_64")
    trace.add_option(Id.VERSION, "flyrec 1")
    trace.add_option(Id.TRACEID, trace.uint(8, 0x1234))
    trace.add_option(GUEST, string("guest") + trace.pack("QIII", 0x1234, 1, 0, 7))
    trace.add_option(PROCMAPS, "1 1 /bin/one\n400000 500000 /bin/one\n")
    trace.add_option(CUT, "why")
    trace.add_option(RECENT_NAMES, b"7 first\n8 other\n7 second\n")


def make(story, has_options=False, **layout):
    """Each CPU tells the whole story twice, with a loss between."""
    trace = Trace(**{"compression": "none", "page_size": 256, "chunk_pages": 1, "aligned": False,
                     **layout})
    trace.symbols.update({0x1000: "first", 0x2000: "second\t[module]", 0x3000: "end"})
    trace.strings.update({1: "a", 2: "f < g", 3: "%d %s", 4: "count"})
    trace.tasks.update({1: "one", 2: "two"})
    if has_options:
        add_options(trace)
    events = story(trace)
    second = trace.add_instance("io") if has_options else trace.top
    for cpu, lost in ((trace.top.cpu(0), 3), (second.cpu(1), UNCOUNTED)):
        for n, event in enumerate(events * 2):
            ts = 10000 + 5000 * n + lost
            if n == len(events):
                cpu.new_page(ts, lost)
            cpu.event(ts, event, long_form=n == 1)
    trace.top.cpu(2).new_page(1).time_stamp(500).discarded(600, 8).event(1 << 30, events[0])
    return trace


def with_time_index(trace):
    data = bytes_of(trace)
    body = b""
    for number in trace.top.cpus:
        *chunks, _ = trace.marks["", number]
        body += trace.pack("QI", chunks[0] - 4, len(chunks))
        body += b"".join(trace.pack("QQI", 10000 * n, at, n) for n, at in enumerate(chunks))
    body += trace.uint(8, len(data)) + b"flyindex"
    return data + trace.pack("HHIQ", TIME_INDEX, 0, 0, len(body)) + body


def latency(**layout):
    trace = Trace(page_size=256, **layout)
    trace.top.text = "# tracer: wakeup\n  <idle>-0 0d... 1us : f\n"
    return trace


def seeds():
    def command(data, kind, choices):
        return data + struct.pack("<BH", kind, choices)

    choices = itertools.cycle(CHOICES)
    layouts = itertools.cycle([{}, {"version": 6}, {"big_endian": True, "long_size": 4}])
    for story in (scheduling, lives, intervals, functions, stacks, annotations, counters):
        for kind in (REPORT, REPORT, SUMMARY, SUMMARY, PERFETTO, PERFETTO, JSONL, PROFILE):
            yield command(bytes_of(make(story, **next(layouts))), kind, next(choices))
    for kind in FOLDED, EXPLAIN, PPROF:
        yield command(bytes_of(make(stacks)), kind, 0)
    for kind in (REPORT, DUMP, CONVERT, PERFETTO, JSONL):
        yield command(bytes_of(make(arguments)), kind, 0)
    for layout in ({}, {"version": 6, "big_endian": True, "long_size": 4}, {"compression": "zlib"},
                   {"compression": "zstd", "gaps": True}):
        for kind in (REPORT, LIST, DUMP, CONVERT, SUMMARY, CSV):
            yield command(bytes_of(make(ticks, True, **layout)), kind, next(choices))
    yield command(with_time_index(make(ticks, compression="zstd")), REPORT, WINDOW)
    for layout in ({"version": 6}, {"compression": "none"}, {}):
        for kind in (REPORT, DUMP, CONVERT):
            yield command(bytes_of(latency(**layout)), kind, 0)


def words():
    ids = [*range(26), TIME_INDEX - 1, TIME_INDEX, TIME_INDEX + 1, LATENCY_TEXT, CLOCK_DRIFT]
    return [*(struct.pack("<H", one) for one in ids), b"flyrecord\0", b"latency  \0", b"[x86-tsc]",
            b"__data_loc ", b"__rel_loc ", b"[]", b"4294967295", b"nan", b"inf", b"1e308",
            struct.pack("<q", 2 ** 63 - 1), struct.pack("<q", -2 ** 63), b"\xff" * 8,
            struct.pack("<i", 2 ** 31 - 1), struct.pack("<i", -2 ** 31)]
