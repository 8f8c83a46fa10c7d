# SPDX-License-Identifier: MIT
"""report's --pid, --comm, --kallsyms, -T, --debug and --line-format, and guests' symbols."""
import re

import pytest

from harness.events import bodies, trace_of_kernel, trace_of_ticks, write_in_order
from harness.tracegen import Id
from harness.virtual import GUEST_ID, KERNEL, guest_option, guest_trace, host_trace

# All that trace-cmd 3.4 parses, which is more than its manuals have. A colon marks a value.
FLAGS = {
    "report": "h S I i: H: f e G p R r: t P N n: L l E w F: V v T q O: cpu: cpus events event: "
              "filter-test first-event last-event kallsyms: pid: comm: check-events nodate stat "
              "boundary debug profile uname version by-comm ts-offset: ts2secs: ts-diff ts-check "
              "raw-ts align-ts verbose help",
    "dump": "h v a i: all summary head-page head-event ftrace-events systems events kallsyms "
            "printk cmd-lines modules options flyrecord clock strings sections validate verbose",
    "convert": "h i: o: compression: file-version: help",
    "split": "h o: i: s: m: u: e: p: r c C: B: b: t top",
    "restore": "h c o: i: t: k:",
    "check-events": "h N verbose",
}


@pytest.mark.parametrize("command", FLAGS)
def test_no_flag_of_trace_cmds_is_unknown(fast_flyrec, command):
    for flag in FLAGS[command].split():
        name = flag.rstrip(":")
        words = ["-" * min(len(name), 2) + name, *["1"] * flag.endswith(":")]
        result = fast_flyrec(command, *words, "--help", status=None)
        assert "unknown option" not in result.stderr
        assert result.returncode == 0 or f"{words[0]}: " in result.stderr


@pytest.fixture
def path(tmp_path):
    trace = trace_of_ticks()
    trace.tasks.update({3: "two", 4: "systemd-journal"})
    wake = trace.add_format("test", "wake", ["int pid", "int n"], '"n=%d", REC->n')
    switch = trace.add_format("test", "switch", ["int prev_pid", "int next_pid", "int n"],
                              '"n=%d", REC->n')
    return write_in_order(trace, [
        trace.tick(1, n=0), trace.tick(2, n=1), trace.tick(3, n=2), wake(0, pid=1, n=3),
        switch(0, next_pid=2, n=4), switch(4, prev_pid=1, n=5)], tmp_path / "trace.dat")


def numbers(result):
    return [int(n) for n in re.findall(r"n=(\d+)", result.stdout)]


@pytest.mark.parametrize("options, expected", [
    (["--pid", "1"], [0, 3]),
    (["--pid", "0"], [3, 4, 5]),
    (["--pid", " 1, 3 "], [0, 2, 3]),
    (["--pid", "99"], []),
    (["--comm", "two"], [1, 2, 4]),
    (["--comm", "one, two "], [0, 1, 2, 3, 4]),
    (["--comm", "systemd-journald"], [5]),
    (["--pid", "3", "-F", "wake"], [2, 3]),
    (["-v", "-F", "wake", "--pid", "1"], [0]),
])
def test_tasks(flyrec, path, options, expected):
    result = flyrec("report", *options, path)
    assert (numbers(result), result.stderr) == (expected, "")


def test_tasks_are_for_the_file_before_them_or_for_all(flyrec, path):
    assert numbers(flyrec("report", "--pid", "3", "-i", path, "-i", path)) == [2, 2]
    assert numbers(flyrec("report", "-i", path, "--pid", "3", "-i", path)) == [0, 1, 2, 2, 3, 4, 5]


def test_a_name_that_no_task_has(flyrec, path):
    result = flyrec("report", "--comm", "one,tw", path)
    assert numbers(result) == [0, 3]
    assert re.findall(r"no event is of a task named '(.*?)'", result.stderr) == ["tw"]


@pytest.mark.parametrize("options, words", [
    (["--pid", "sh"], "--pid: 'sh' is not a whole number; give pids such as 12,34, or a name"),
    (["--pid", "-1"], "--pid: '-1' is not between"),
    (["--comm", "a,,b"], "--comm: a name is empty"),
    (["--kallsyms", "/nowhere"], "--kallsyms: /nowhere: cannot open it"),
    (["--kallsyms", "/"], "--kallsyms: /: cannot read it"),
    (["--kallsyms", "/dev/null"], "it has no symbols"),
    (["--line-format", "3.2"], "--line-format: '3.2' is not a line format; write 3.1"),
])
def test_mistakes_are_named(flyrec, path, options, words):
    result = flyrec("report", *options, path, status=None)
    assert result.returncode and words in result.stderr
    assert result.stdout == ""


def test_symbols_from_a_file(flyrec, tmp_path):
    trace = trace_of_kernel()
    call = trace.add_format("test", "call", ["void * at"], '"%ps", REC->at')
    path = write_in_order(trace, [call(at=at) for at in (0x1000, 0x1004, 0x1804, 0x2004)],
                          tmp_path / "trace.dat")

    def report(symbols, **keywords):
        return flyrec("report", "--kallsyms", "/dev/stdin", path, input=symbols, **keywords)

    assert bodies(report(b"1000 T renamed\n1800 t added\t[mod]").stdout) == [
        "renamed", "renamed", "added", "second"]
    assert "all its addresses are 0" in report(b"0000 T hidden\n", status=2).stderr


@pytest.mark.parametrize("filters, expected", [
    ([], []),
    (["-F", "tick"], [" 'tick: TRUE'"]),
    (["-F", "test: pid == 1 || next_pid > 0x10 && n & 3 == 1"],
     [" 'tick: FALSE'", " 'wake: pid == 1'", " 'switch: (next_pid > 16) && ((n & 3) == 1)'"]),
    (["-F", "tick,wake: !(pid + 1 < n)"], [" 'tick: TRUE'", " 'wake: !((pid + 1) < n)'"]),
    (["-F", 'tick: COMM =~ "o.*"', "-F", "tick: n > -1", "-v", "-F", "tick: CPU"],
     [""" 'tick: COMM =~ "o.*"'""", " 'tick: n > -1'", " -v 'tick: CPU'"]),
])
def test_filters_are_shown(flyrec, path, filters, expected):
    shown = "".join(f"{line}\n" for line in expected)
    assert (flyrec("report", "-T", *filters, path).stdout ==
            shown + flyrec("report", *filters, path).stdout)


@pytest.mark.parametrize("layout", [{}, {"big_endian": True, "long_size": 4}], ids=["le", "be"])
@pytest.mark.parametrize("version", [6, 7])
def test_places_of_events(flyrec, tmp_path, version, layout):
    trace = trace_of_ticks(version=version, **layout)
    trace.top.cpu(0).event(100, trace.tick(n=0)).event(107, trace.tick(n=1), long_form=True)
    trace.top.cpu(0).new_page(200).time_extend(1 << 30).event((1 << 30) + 3, trace.tick(n=2))
    text = flyrec("report", "--debug", trace.write(tmp_path / "trace.dat")).stdout
    start, first = trace.marks["", 0][0], 8 + trace.long_size
    offsets = [f":{start + page * 4096:#x}" if version == 6 else "" for page in (0, 1)]
    assert re.sub(r".*tick: +", "", text).splitlines() == [
        f"version = {version}", "cpus=1",
        f"CPU:0 [SUBBUFFER START] [100{offsets[0]}]",
        f"n=0 [0:{first:#x}:12]", f"n=1 [7:{first + 16:#x}:12]",
        f"CPU:0 [SUBBUFFER START] [200{offsets[1]}]", f"n=2 [3:{first + 8:#x}:12]"]


def test_a_short_header_that_looks_like_a_length(flyrec, tmp_path):
    """The header of 80 bytes with a delta of 2 is 84, as a long event's length would be."""
    trace = trace_of_ticks()
    for n in range(2):
        trace.top.cpu(0).event(100 + 2 * n, trace.tick(n=n).ljust(80, b"\0"))
    text = flyrec("report", "--debug", trace.write(tmp_path / "trace.dat")).stdout
    assert text.endswith(f"n=1 [2:{16 + 84:#x}:80]\n")


def test_the_variable_gives_the_line_format(flyrec, stock, path):
    def report(value, *options, status=0):
        return flyrec("report", *options, path, env={"FLYREC_LINE_FORMAT": value}, status=status)

    assert report("3.1").stdout == report(" 3.1 ").stdout == stock("report", path).stdout
    usual = flyrec("report", path).stdout
    assert report("").stdout == report("3.1", "--line-format=3.4").stdout == usual
    assert "FLYREC_LINE_FORMAT: '3.1 x' is not a line format" in report("3.1 x", status=2).stderr


def test_the_older_lines_of_a_graph(flyrec, stock, tmp_path):
    """They have no return values, and a leaf may end on another CPU."""
    trace = trace_of_kernel()
    enter = trace.add_format("ftrace", "funcgraph_entry", ["unsigned long func", "int depth"], '""')
    leave = trace.add_format("ftrace", "funcgraph_exit", [
        "unsigned long func", "unsigned long retval", "int depth", "unsigned int overrun",
        "unsigned long long calltime", "unsigned long long rettime"], '""')
    trace.top.cpu(0).event(1000, enter(1, func=0x1000)).event(2000, enter(1, func=0x2000, depth=1))
    trace.top.cpu(1).event(3000, leave(1, func=0x2000, depth=1, retval=5, rettime=1000))
    trace.top.cpu(1).event(4000, leave(1, func=0x1000, retval=6, rettime=3000))
    path = trace.write(tmp_path / "trace.dat")
    ours = flyrec("report", "--line-format", "3.1", path).stdout
    assert "second();\n" in ours and ours == stock("report", path).stdout


def test_the_older_bare_fields(flyrec, stock, tmp_path):
    trace = trace_of_kernel()
    call = trace.add_format("test", "call", ["void * at"], '"%pS", REC->at')
    path = write_in_order(trace, [call(at=0x1004), call(at=0x10)], tmp_path / "trace.dat")
    ours = flyrec("report", "-R", "--line-format", "3.1", path).stdout
    assert bodies(ours) == ["at=first+0x4", "at=0x10"]
    assert ours == stock("report", "-R", path).stdout


@pytest.fixture
def linked(tmp_path):
    host = host_trace()
    host.add_option(Id.GUEST, guest_option(host, GUEST_ID, [500, -1, 501]))
    host.add_option(Id.GUEST, guest_option(host, 0x333, [600], "other"))
    host.add_option(Id.GUEST, b"cut\0\x22\x02")
    return host.write(tmp_path / "host.dat"), guest_trace().write(tmp_path / "guest.dat")


def functions(result):
    """By the pid of each kvm event that names one."""
    return re.findall(r"-(\d+) .* rip 0x\w+ (?!info)(\S+)", result.stdout)


def test_guests_symbols(flyrec, linked, tmp_path):
    host, guest = linked
    expected = [(pid, name) for name in ("default_idle+0x10", "second")
                for _ in ("entry", "exit") for pid in ("500", "501")]
    assert functions(flyrec("report", host, guest)) == expected
    assert functions(flyrec("report", guest, host)) == expected
    assert functions(flyrec("report", host)) == []
    assert functions(flyrec("report", "-N", host, guest)) == []
    other = guest_trace(trace_id=0x333)
    other.symbols = {KERNEL: "its_own", KERNEL + 0x20: "end"}
    both = flyrec("report", host, guest, other.write(tmp_path / "other.dat"))
    assert sorted(functions(both)) == sorted(expected + [("600", "its_own+0x10")] * 2)


def test_guests_symbols_agree_with_trace_cmd(flyrec, newest_stock, tmp_path):
    host, guest = host_trace(), guest_trace()
    host.add_option(Id.GUEST, guest_option(host, GUEST_ID, [500, 501]))
    guest.add_tsc2nsec(1 << 20, 21)
    args = ["report", "-i", host.write(tmp_path / "h.dat"), "-i", guest.write(tmp_path / "g.dat")]
    assert flyrec(*args).stdout == newest_stock(*args).stdout
