# SPDX-License-Identifier: MIT
"""report's own options, on small generated traces. -F and the plugins' forms are tested apart."""
import os
import pty
import re
import signal
import subprocess

import pytest

from harness.kernel import Kernel
from harness.tracegen import Id, Trace, notice_for

SECOND = 10**9
HARDIRQ, SOFTIRQ = 0x08, 0x10


def ticking(**settings):
    trace = Trace(**settings)
    trace.tasks[7] = "worker-thread"
    trace.symbols = {0x1000: "alpha", 0x2000: "beta", 0x3000: "gamma", 0x9000: "_etext"}
    return trace, trace.add_format("test", "tick", ["int n"], '"n=%d", REC->n')


@pytest.fixture
def path(tmp_path):
    trace, tick = ticking()
    trace.top.cpu(0).event(SECOND + 499, tick(7, n=0, common_flags=0x05, common_preempt_count=0x2b))
    trace.top.cpu(2).event(SECOND + 2500, tick(0, n=1, common_flags=HARDIRQ))
    trace.top.cpu(0).event(3 * SECOND - 1, tick(9, n=2, common_flags=SOFTIRQ))
    trace.strings[0x50] = r"value=%d\n"
    trace.add_option(Id.UNAME, "Linux board 6.1 armv7l")
    trace.add_option(Id.VERSION, "3.3")
    trace.add_option(Id.CPUSTAT, "CPU: 0\nread events: 2\n")
    return trace.write(tmp_path / "trace.dat")


def numbers(result):
    return [int(n) for n in re.findall(r"n=(\d+)", result.stdout)]


def times(result):
    return re.findall(r" ([\d.]+): +(?:\S+ +)?tick", result.stdout)


def bodies(result):
    return [line.split(": ", 1)[1][22:] for line in result.stdout.splitlines()[1:]]


@pytest.mark.parametrize("options, line", [
    ([], "   worker-thread-7     [000] dN.b2     1.000000: tick:                 n=0"),
    (["-t"], "   worker-thread-7     [000] dN.b2     1.000000499: tick:                 n=0"),
    (["-l"], "worker-t-7       0dN.b2     1.000000: tick:                 n=0"),
    (["-R"], "   worker-thread-7     [000]-0x5     1.000000: tick:                  n=0"),
    (["-r", "ti.k"], "   worker-thread-7     [000] dN.b2     1.000000: tick:                  n=0"),
])
def test_the_form_of_a_line(flyrec, path, options, line):
    assert flyrec("report", *options, cwd=path.parent).stdout.splitlines()[:2] == ["cpus=3", line]


@pytest.mark.parametrize("options, shown", [
    (["--cpu", "2"], [1]),
    (["--cpu", "0-1"], [0, 2]),
    (["-I"], [0, 2]),
    (["-S"], [0, 1]),
    (["--from", "1.000003"], [1, 2]),
    (["--from", "1.000003:", "--to", "1.000003"], [1]),
    (["-t", "--from", "1.000003"], [2]),
    (["--to", "2999ms"], [0, 1]),
    (["--to", "3"], [0, 1, 2]),
    (["--align-ts", "--from", "1s"], [2]),
    (["--from", "4"], []),
])
def test_selecting(flyrec, path, options, shown):
    assert numbers(flyrec("report", path, *options)) == shown


@pytest.mark.parametrize("options, shown", [
    ([], ["1.000000", "1.000003", "3.000000"]),
    (["--align-ts"], ["0.000000", "0.000002", "2.000000"]),
    (["--ts-offset", "-1000"], ["0.999999", "1.000002", "2.999999"]),
    (["--ts-offset", "2s", "--raw-ts"], ["1000000499", "1000002500", "2999999999"]),
    (["--ts2secs", 2 * SECOND, "--ts-offset", 2 * SECOND], ["1.500000", "1.500001", "2.500000"]),
])
def test_times(flyrec, path, options, shown):
    assert times(flyrec("report", "-i", path, *options)) == shown


def test_an_empty_window_is_explained(flyrec, path):
    assert "no event lies between those times" in flyrec("report", "--to", "0.5", path).stderr


def test_ts_diff(flyrec, path):
    text = flyrec("report", "--ts-diff", path).stdout
    assert re.findall(r"\d: (.*)tick", text) == [" " * 9, "(+3)     ", "(+1999997) "]


def test_ts_check(flyrec, tmp_path):
    trace, tick = ticking()
    trace.top.cpu(0).event(900, tick(n=0)).new_page(500).event(500, tick(n=1))
    path = trace.write(tmp_path / "t.dat")
    assert flyrec("report", path).stderr == ""
    result = flyrec("report", "--ts-check", path)
    assert numbers(result) == [0, 1]
    assert "Record on cpu 0 went backwards: 900 to 500 delta: -400" in result.stderr
    assert flyrec("report", "-q", "--ts-check", path).stderr == ""


def test_options_follow_their_file(flyrec, path, tmp_path):
    other = tmp_path / "b.dat"
    other.write_bytes(path.read_bytes())
    result = flyrec("report", "-i", path, "-F", "tick:n==2", "-i", other, "--ts-offset", "1s")
    assert [line[:10] for line in result.stdout.splitlines()] == [
        "trace.dat:", "    b.dat:", "    b.dat:", "    b.dat:", "trace.dat:", "    b.dat:"]
    assert times(result) == ["2.000000", "2.000003", "3.000000", "4.000000"]
    result = flyrec("report", "--ts-offset", "5s", "-i", path, "-i", other, "--ts-offset", 0)
    assert times(result)[::3] == ["1.000000", "6.000000"]
    assert numbers(flyrec("report", path, other, "-F", "tick:n==2")) == [2, 2]


def test_cpu_and_alignment_cover_instances(flyrec, tmp_path):
    trace, tick = ticking()
    trace.top.cpu(0).event(5000, tick(n=1))
    trace.top.cpu(1).event(6000, tick(n=2))
    trace.add_instance("io").cpu(0).event(1000, tick(n=0))
    result = flyrec("report", "--cpu", "0", "--align-ts", trace.write(tmp_path / "t.dat"))
    assert (numbers(result), times(result)) == ([0, 1], ["0.000000", "0.000004"])


@pytest.mark.parametrize("options, text", [
    (["--cpus"], "List of CPUs in trace.dat with data:\n  0\n  2\n"),
    (["--first-event", "--last-event"],
     "List of CPUs in trace.dat with data:\n"
     "  0\tFirst event:    1.000000\tLast event:    3.000000\n"
     "  2\tFirst event:    1.000003\tLast event:    1.000003\n"),
    (["--uname"], "cpus=3\nLinux board 6.1 armv7l\n3.3\n"),
    (["--version"], "cpus=3\n3.3\n"),
    (["-e"], "file is little endian and host is little endian\n"),
    (["-E"], "test:tick\n"),
    (["-P"], "0000000000000050 value=%d\n"),
    (["-f"], "0000000000001000 alpha\n0000000000002000 beta\n"
             "0000000000003000 gamma\n0000000000009000 _etext\n"),
    (["--check-events"], ""),
])
def test_listings(flyrec, path, options, text):
    assert flyrec("report", *options, cwd=path.parent).stdout == text


def test_stat(flyrec, path):
    assert flyrec("report", "--stat", path).stdout.endswith(
        "\nCPU: 0\nread events: 2\n\n\n"
        "CPU0 data recorded at offset=0x1000\n    4096 bytes in size\n"
        "CPU2 data recorded at offset=0x2000\n    4096 bytes in size\n")


def test_formats_are_listed_and_checked(flyrec, tmp_path):
    trace, tick = ticking()
    odd = trace.add_format("other", "odd", ["int n"], '"%s", only_in_kernel(REC->n)')
    path = trace.write(tmp_path / "t.dat")
    listed = f"\nsystem: test\n{tick.text}\n"
    assert flyrec("report", "--events", path).stdout == f"{listed}\nsystem: other\n{odd.text}\n"
    assert flyrec("report", "--event", "es:ic", path).stdout == listed
    checked = flyrec("report", "--check-events", path, status=1).stdout
    assert re.fullmatch(r"other:odd: .*only_in_kernel.*\n", checked)


@pytest.mark.parametrize("options, words", [
    (["--cpu", "3"], "--cpu names none of the trace's 3 CPUs"),
    (["--from", "soon"], "--from: 'soon' is not a time"),
    (["--from", "2", "--to", "1"], "--from 2 is later than --to 1"),
    (["-r", "tock"], "-r: no event of the trace matches 'tock'; did you mean tick?"),
    (["-n", "("], "-n: '(' is not a regular expression"),
    (["-O", "parent=maybe"], "-O: parent takes 0 or 1, not 'maybe'"),
    (["--event", "tock"], "matches 'tock'"),
    (["--ts2secs", "0"], "--ts2secs: '0' is not between"),
])
def test_mistakes_print_nothing(flyrec, path, options, words):
    result = flyrec("report", path, *options, status=2)
    assert words in result.stderr
    assert result.stdout == ""


def test_what_is_no_trace(flyrec, tmp_path):
    assert "trace.dat: cannot open it: No such" in flyrec("report", cwd=tmp_path, status=1).stderr
    assert "this is a directory" in flyrec("report", tmp_path, status=2).stderr
    assert "not a trace.dat file" in flyrec("report", __file__, status=1).stderr


def test_a_wakeup_belongs_to_its_file(flyrec, tmp_path):
    first, second = Kernel(), Kernel()
    first.add({1000: first.wake(1, 2), 6000: first.switch(1, 2)})
    second.add({2000: second.switch(1, 2)})
    second.top.cpu(0).new_page(3000, lost=1).event(3000, second.switch(2, 1))
    text = flyrec("report", "-w", first.write(tmp_path / "a"), second.write(tmp_path / "b")).stdout
    assert re.findall(r"(?m) Latency: (\S+) usecs$", text) == ["5.000"]


def test_wakeup_latency(flyrec, tmp_path):
    trace = Trace()
    wake = trace.add_format("sched", "sched_wakeup", ["pid_t pid", "int prio"], '"wake"')
    switch = trace.add_format("sched", "sched_switch", [
        "char prev_comm[16]", "pid_t prev_pid", "int prev_prio", "long prev_state",
        "char next_comm[16]", "pid_t next_pid", "int next_prio"], '"switch"')
    cpu = trace.top.cpu(0)
    cpu.event(1000, wake(pid=5)).event(2000, wake(pid=6)).event(2500, wake(pid=8))
    cpu.event(3500, switch(next_pid=5, next_prio=120)).event(9000, switch(next_pid=6, next_prio=9))
    cpu.new_page(20000, lost=3).event(20000, switch(next_pid=8, next_prio=120))
    text = flyrec("report", "-N", "-w", trace.write(tmp_path / "t.dat")).stdout
    assert re.findall(r"switch( Lat.*)?\n", text) == [
        " Latency: 2.500 usecs", " Latency: 7.000 usecs", ""]
    assert text.endswith("\nAverage wakeup latency: 4.750 usecs\n"
                         "Maximum Latency: 7.000 usecs at timestamp: 0.000009\n"
                         "Minimum Latency: 2.500 usecs at timestamp: 0.000004\n\n"
                         "RT task timings:\n\nAverage wakeup latency: 7.000 usecs\n"
                         "Maximum Latency: 7.000 usecs at timestamp: 0.000009\n"
                         "Minimum Latency: 7.000 usecs at timestamp: 0.000009\n\n")


@pytest.mark.parametrize("options, shown", [
    ([], ["alpha", "   beta", "0xa000", "beta (count: 5  last_ts:     0.000003)"]),
    (["-O", "parent", "-O", "ftrace:indent=0"],
     ["alpha <-- gamma", "beta <-- alpha", "0xa000 <-- 0x4",
      "beta <-- alpha (count: 5  last_ts:     0.000003)"]),
    (["-O", "offset", "-F", "function"], ["alpha+0x4 ", "   beta+0x0 ", "0xa000"]),
    (["-n", "func.*"], ["f", "f", "f", "r"]),
    (["-L"], ["f", "f", "f", "r"]),
])
def test_function_tracer(flyrec, tmp_path, options, shown):
    trace, _ = ticking()
    fields = ["unsigned long ip", "unsigned long parent_ip"]
    call = trace.add_format("ftrace", "function", fields, '"f"')
    repeats = trace.add_format("ftrace", "func_repeats", [
        *fields, "u16 count", "u16 top_delta_ts", "u32 bottom_delta_ts"], '"r"')
    cpu = trace.top.cpu(0)
    cpu.event(1, call(ip=0x1004, parent_ip=0x3008)).event(2, call(ip=0x2000, parent_ip=0x1008))
    cpu.event(3, call(ip=0xa000, parent_ip=4))
    cpu.event(5000, repeats(ip=0x2000, parent_ip=0x1008, count=5, bottom_delta_ts=2000))
    assert bodies(flyrec("report", *options, trace.write(tmp_path / "t.dat"))) == shown


def graphing(*exit_fields):
    trace, _ = ticking()
    fields = ["unsigned long func", "int depth"]
    return (trace, trace.add_format("ftrace", "funcgraph_entry", fields, '"in"'),
            trace.add_format("ftrace", "funcgraph_exit",
                             [*fields, *exit_fields, "u64 calltime", "u64 rettime"], '"out"'))


def test_function_graph(flyrec, tmp_path):
    trace, enter, leave = graphing()
    cpu = trace.top.cpu(0)
    cpu.event(1, enter(7, func=0x1000)).event(2, enter(7, func=0x2000, depth=1))
    cpu.event(3, leave(7, func=0x2000, depth=1, rettime=10001))
    cpu.event(4, leave(7, func=0x1000, rettime=SECOND + 1))
    path = trace.write(tmp_path / "t.dat")
    assert bodies(flyrec("report", path)) == [
        "             |  alpha() {", "+ 10.001 us  |    beta();", "$ 1000000 us |  }"]
    assert bodies(flyrec("report", "-O", "fgraph:tailprint", "-O", "depth", path))[1:] == [
        "+ 10.001 us  |    beta(); (1)", "$ 1000000 us |  } /* alpha */ (0)"]
    assert bodies(flyrec("report", "-N", path)) == ["in", "in", "out", "out"]


@pytest.mark.parametrize("options, shown", [
    ("", ["0x0", "0xb", "-4095", "0xfffffffffffff000"]),
    ("-O fgraph:retval-dec", ["0", "11", "-4095", "-4096"]),
    ("-O retval-hex", ["0x0", "0xb", "0xfffffffffffff001", "0xfffffffffffff000"]),
    ("-O retval-skip", []),
])
def test_return_values(flyrec, tmp_path, options, shown):
    trace, enter, leave = graphing("unsigned long retval")
    for value in 0, 11, -4095, -4096:
        end = leave(7, func=0x1000, retval=value)
        trace.top.cpu(0).event(1, end).event(1, enter(7, func=0x1000)).event(1, end)
    text = flyrec("report", *options.split(), trace.write(tmp_path / "t.dat")).stdout
    assert re.findall(r"} \(ret=(.*)\)\n", text) == shown
    assert re.findall(r"\(\); \(ret=(.*)\)\n", text) == shown


def test_only_a_call_and_its_own_return_are_folded(flyrec, tmp_path):
    trace, enter, leave = graphing()
    trace.top.cpu(0).event(1, enter(7, func=0x1000)).event(3, enter(7, func=0x1000))
    trace.top.cpu(1).event(2, leave(7, func=0x1000))
    trace.top.cpu(0).new_page(4, lost=2).event(4, leave(7, func=0x1000))
    text = flyrec("report", trace.write(tmp_path / "t.dat")).stdout
    assert re.findall(r"[{};]|2 EVENTS DROPPED", text) == ["{", "}", "{", "2 EVENTS DROPPED", "}"]


def test_a_stack_goes_with_its_event(flyrec, tmp_path):
    trace, tick = ticking()
    stack = trace.add_format("ftrace", "kernel_stack", ["int size", "unsigned long caller[]"], '""')
    cpu = trace.top.cpu(0)
    cpu.event(1, tick(n=1)).event(2, stack(caller=[0x1004, 0xa000, -1, 0x2000]))
    cpu.new_page(3, lost=9).event(3, tick(n=2)).event(4, stack(caller=[0x3000]))
    result = flyrec("report", "-F", "tick:n==1", trace.write(tmp_path / "t.dat"))
    assert result.stdout.endswith("<stack trace >\n=> alpha (1004)\n=> a000\n")
    assert "events were lost while recording; the filter hid 1 of" in result.stderr


@pytest.fixture(scope="module", params=[{}, {"version": 6}, {"gaps": True}], ids=str)
def long_trace(request, tmp_path_factory):
    """Event n is at n microseconds, and there are many slices of them."""
    trace, tick = ticking(chunk_pages=1, **request.param)
    for n in range(40000):
        trace.top.cpu(n % 3).event(n * 1000, tick(n=n))
    return trace, trace.write(tmp_path_factory.mktemp("long") / "t.dat")


def test_slices_come_out_in_order(flyrec, long_trace):
    assert numbers(flyrec("report", long_trace[1])) == list(range(40000))


@pytest.mark.parametrize("first", [1, 1013, 20000, 39990])
def test_from_finds_the_very_event(flyrec, long_trace, first):
    result = flyrec("report", "--from", f"{first}us", "--to", f"{first + 5}us", long_trace[1])
    assert numbers(result) == list(range(first, first + 6))


def test_from_does_not_read_what_comes_before(flyrec, long_trace, tmp_path):
    trace, path = long_trace
    data = bytearray(path.read_bytes())
    page_length_or_payload = trace.marks["", 0][0] + 8
    data[page_length_or_payload:page_length_or_payload + 3] = b"\xff" * 3
    damaged = tmp_path / "t.dat"
    damaged.write_bytes(data)
    assert "events may be missing" in flyrec("report", damaged, status=1).stderr
    assert numbers(flyrec("report", "--from", "39998us", damaged)) == [39998, 39999]


@pytest.mark.parametrize("sigpipe, status",
                         [(signal.SIG_DFL, -signal.SIGPIPE), (signal.SIG_IGN, 0)])
def test_a_closed_pipe_ends_it_quietly(fast_flyrec, long_trace, sigpipe, status):
    with subprocess.Popen([fast_flyrec.path, "report", long_trace[1]], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGPIPE, sigpipe)) as report:
        assert report.stdout.readline() == b"cpus=3\n"
        report.stdout.close()
        assert report.wait(60) == status
        assert report.stderr.read().decode() == notice_for(*long_trace)


def test_a_full_disk_is_an_error(flyrec, path):
    with open("/dev/full", "w") as full:
        assert "No space left" in flyrec("report", path, stdout=full, status=1).stderr


def test_a_terminal_gets_no_escape_sequence(flyrec, tmp_path):
    trace, tick = ticking()
    trace.tasks[7] = "\033]0;x\a\udcffé"
    trace.top.cpu(0).event(1, tick(7))
    path = trace.write(tmp_path / "t.dat")
    assert "\\x1b]0;x\\x07\udcffé-7" in flyrec("report", path).stdout
    screen, terminal = pty.openpty()
    flyrec("report", path, stdout=terminal, env={"LC_ALL": "C.UTF-8"})
    shown = b""
    while b"n=0" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert r"\x1b]0;x\x07\xffé-7" in shown.decode()


@pytest.mark.parametrize("flags", [[], ["-N"], ["-R"]])
@pytest.mark.parametrize("declaration", ["char comm[16]", "__data_loc char[] comm"])
def test_a_pipe_gets_no_control_character_or_forged_line(flyrec, tmp_path, flags, declaration):
    names = {"a\nb": r"a\x0ab", "\x1b[2J\r": r"\x1b[2J\x0d", "\x9b2J": r"\xc2\x9b2J",
             "\udc9b2J": r"\x9b2J", "\u202eé\udce9": "\\xe2\\x80\\xaeé\udce9"}
    trace = Trace()
    wakeup = trace.add_format("sched", "sched_wakeup", [
        declaration, "pid_t pid", "int prio", "int target_cpu"], '"%s", ' + (
            "__get_str(comm)" if "loc" in declaration else "REC->comm"))
    for pid, name in enumerate([*names, *["plain"] * 100, *names], 1):
        trace.top.cpu(0).event(pid, wakeup(pid - 1, pid=pid, comm=name))
    text = flyrec("report", *flags, trace.write(tmp_path / "t.dat")).stdout
    lines = text.split("\n")[1:-1]
    assert len(lines) == 100 + 2 * len(names)
    assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\udc80-\udc9f\u202e]", text)
    if "-R" not in flags:
        for line, shown in zip(lines[:5] + lines[-5:], [*names.values()] * 2):
            assert shown in line.partition("sched_wakeup:")[2]


def test_reading_never_looks_for_tracefs(fast_flyrec, path):
    calls = subprocess.run(["strace", "-fe", "%file,mount", fast_flyrec.path, "report", path],
                           capture_output=True, text=True, check=True).stderr
    assert str(path) in calls
    assert not re.search(r"mount|/sys/kernel", calls)


def test_every_combination_of_flags_is_as_in_the_newest_trace_cmd(flyrec, newest_stock, tmp_path):
    trace, path = Trace(), tmp_path / "flags.dat"
    tick = trace.add_format("test", "tick", ["int n"], '"n=%d", REC->n')
    for flags in range(256):
        trace.top.cpu(0).event(SECOND + flags, tick(7, n=flags, common_flags=flags))
    trace.write(path)
    text = flyrec("report", path).stdout
    assert [line.split()[2] for line in text.splitlines()[1:9]] == [
        ".....", "d....", ".L...", "dL...", ".N...", "dN...", ".N...", "dN..."]
    assert text == newest_stock("report", "-i", path).stdout


def test_every_control_byte_is_found_in_a_long_plain_report(flyrec, tmp_path):
    trace = Trace()
    say = trace.add_format("test", "say", ["char text[8]"], '"<%s>", REC->text')
    controls = [*range(1, 9), *range(11, 32), *range(127, 160)]
    for n, byte in enumerate(controls):
        for k in range(10):
            trace.top.cpu(0).event(10 * n + k, say(text=bytes([byte]) if k == 5 else b" ~"))
    text = flyrec("report", trace.write(tmp_path / "t.dat")).stdout
    assert re.findall(r"<\\x(..)>", text) == [f"{byte:02x}" for byte in controls]
