# SPDX-License-Identifier: MIT
"""report -F and -v."""
import re

import pytest

from harness.events import bodies, trace_of_kernel, write_in_order

EVERYTHING = "a1 a2 a3 b1 b2 c1 c2"


@pytest.fixture(scope="module", params=[{}, {"big_endian": True, "long_size": 4}],
                ids=["le64", "be32"])
def path(request, tmp_path_factory):
    """Seven events, on CPUs 0 and 1 in turn, each of which prints a label."""
    trace = trace_of_kernel(**request.param)
    alpha = trace.add_format("sys", "alpha", [
        "int u", "int n", "char s[8]", "__data_loc char[] d", "unsigned long ip",
        "const char * why"], '"a%d", REC->u')
    alphabet = trace.add_format("sys", "alphabet", ["int u", "int m"], '"b%d", REC->u')
    gamma = trace.add_format("other", "gamma", ["int u", "int n"], '"c%d", REC->u')
    for index, event in enumerate([
        alpha(pid=1, u=1, n=-1, s="abc", d="abc", ip=0x1001, why=0x5000),
        alpha(pid=2, u=2, n=5, s="ABC", d="x y", ip=0x2001),
        alpha(pid=0, u=3, n=0, s="12345678", d=""),
        alphabet(pid=1, u=1, m=5), alphabet(pid=3, u=2),
        gamma(pid=1, u=1, n=5), gamma(pid=2, u=2, n=6),
    ]):
        trace.top.cpu(index % 2).event(1000 * (index + 1), event)
    return trace.write(tmp_path_factory.mktemp("filter") / "trace.dat")


def shown(program, path, *filters):
    flags = [word for one in filters for word in ([one] if one == "-v" else ["-F", one])]
    return " ".join(bodies(program("report", *flags, path).stdout))


@pytest.mark.parametrize("filters, expected", [
    (["alpha"], "a1 a2 a3"),
    (["ALPHA"], "a1 a2 a3"),
    (["alph.*"], "a1 a2 a3 b1 b2"),
    (["sys"], "a1 a2 a3 b1 b2"),
    (["sys/"], "a1 a2 a3 b1 b2"),
    (["s.*/.*a"], "a1 a2 a3"),
    (["alpha, gamma"], "a1 a2 a3 c1 c2"),
    ([".*"], EVERYTHING),
    ([" alpha : n == 5 "], "a2"),
    (["alpha: n & 4"], "a1 a2"),
    (["sys:n&4"], "a1 a2"),
    (["alpha: !u == 1 && n == 5"], "a2"),
    (["alpha: s == 'abc'"], "a1"),
    (['alpha: s == "12345678"'], "a3"),
    (['alpha: s =~ "^a.c$"'], "a1 a2"),
    (['alpha: s !~ "b"'], "a3"),
    (['alpha: ip == "first"'], "a1"),
    (["sys: n != 5"], "a1 a3"),
    (["sys: !(n == 5)"], "a1 a3 b1 b2"),
    (["sys: n == 5 || u == 1"], "a1 a2 b1"),
    ([".*: common_pid == 2"], "a2 c2"),
    (['.*: COMM != "one"'], "a2 a3 b2 c2"),
    (['.*: COMM == "<idle>"'], "a3"),
    ([".*: CPU == 1"], "a2 b1 c1"),
    (["alpha: u == 1", "alpha: u == 2"], "a1 a2"),
    (["alpha: u == 1", "gamma"], "a1 c1 c2"),
    (["-v", "alpha"], "b1 b2 c1 c2"),
    (["-v", "alpha: u == 1", "alpha: u == 2"], "a3 b1 b2 c1 c2"),
    (["sys", "-v", "alpha: u == 1"], "a2 a3 b1 b2"),
], ids=str)
def test_filters_mean_what_they_do_to_stock(flyrec, stock, path, filters, expected):
    assert shown(flyrec, path, *filters) == expected
    assert shown(stock, path, *filters) == expected


@pytest.mark.parametrize("text, expected", [
    ("alpha: n < 0", "a1"),
    ("alpha: n == -1", "a1"),
    ("alpha: (n & 4) == 4", "a1 a2"),
    ("alpha: n - 1 - 1 == 3", "a2"),
    ("alpha: 10 / n != 2", "a1"),
    ("alpha: u == 1 || u == 2 && n == 0", "a1"),
    ("alpha: s == d", "a1"),
    ('alpha: d == "x y"', "a2"),  # in the other byte order
    ('alpha: s ~ "a*"', "a1"),
    ('alpha: why == "constant"', "a1"),
    (r"alpha\|gamma", "a1 a2 a3 c1 c2"),
    ("(alpha|gamma): u == 1", "a1 c1"),
    ('alpha: s =~ "abc|678"', "a1 a2 a3"),
    ("sys:alpha", "a1 a2 a3"),
    ("sys:alpha:u == 2", "a2"),
    ("sys:alphabet,other:*: u == 2", "b2 c2"),
    ("*:a?ph*", "a1 a2 a3 b1 b2"),
])
def test_filters_that_stock_gets_wrong(flyrec, path, text, expected):
    assert shown(flyrec, path, text) == expected


@pytest.mark.parametrize("text, message", [
    ("gama", "no event matches 'gama'; did you mean gamma?"),
    ("alpha,nope", "no event matches 'nope'"),
    ("sys: alpha", "write sys/alpha"),
    ("sys:alpah", "no event matches 'sys/alpah'; did you mean alpha?"),
    ("sys: bogus == 1", "no selected event has a field 'bogus'"),
    ("gamma: m == 1", "no selected event has a field 'm'"),
    (".*: cpu == 1", "did you mean CPU?"),
    ("alpha: s == 1", "'s' is not a number"),
    ("alpha: s == abc", "text needs quotes"),
    ("alpha: n = 5", "compare with =="),
    ("alpha: n ==", "missing at the end"),
    ("n == 1", "a condition goes after its events"),
])
def test_a_bad_filter_fails_and_is_named(flyrec, path, text, message):
    result = flyrec("report", "-F", text, path, status=None)
    assert result.returncode != 0 and result.stdout == ""
    assert message in result.stderr


def test_a_filter_need_suit_only_one_of_several_files(flyrec, path, tmp_path):
    other = trace_of_kernel()
    delta = other.add_format("more", "delta", ["int u", "int k"], '"d%d", REC->u')
    other.top.cpu(0).event(9000, delta(u=1, k=7)).event(9500, delta(u=2))
    other.write(tmp_path / "other.dat")

    def both(text, **keywords):
        return flyrec("report", "-F", text, "-i", path, "-i", tmp_path / "other.dat", **keywords)

    assert bodies(both("delta").stdout) == ["d1", "d2"]
    assert bodies(both(".*: k == 7").stdout) == ["d1"]
    assert bodies(both("gamma, delta: u == 2").stdout) == ["c2", "d2"]
    assert bodies(both(".*: k == 7 || m == 5").stdout) == ["b1", "d1"]
    assert "'nope'" in both("gamma, delta, nope", status=None).stderr


def test_on_a_recording(flyrec, stock, shared):
    path = shared / "traces/kinds/sched.dat"
    flags = ["-F", 'sched_wak.*: comm =~ "^hack" && target_cpu == 1', "-v", "-F", ".*: CPU == 0"]
    ours = bodies(flyrec("report", *flags, path).stdout)
    assert ours and ours == bodies(stock("report", *flags, path).stdout)


@pytest.mark.parametrize("name, event, condition, printed", [
    ("rt-hog", "sched_switch", 'prev_state == "D"', " D ==> "),
    ("rt-hog", "sched_switch", 'prev_state == "R"', " R ==> "),
    ("rt-hog", "sched_switch", 'prev_state =~ "D|X|Z"', " [DXZ] ==> "),
    ("rt-hog", "sched_switch", 'prev_state != "S"', " [^S] ==> "),
    ("all-events", "softirq_entry", 'vec == "TIMER"', "action=TIMER]"),
    ("all-events", "kmalloc", 'gfp_flags == "GFP_KERNEL"', "gfp_flags=GFP_KERNEL( |$)"),
    ("all-events", "kmem_cache_alloc", 'gfp_flags =~ "ZERO"', "ZERO"),
])
def test_a_number_is_compared_as_it_is_printed(flyrec, shared, name, event, condition, printed):
    path = shared / f"traces/kinds/{name}.dat"
    every = bodies(flyrec("report", "-F", event, path).stdout)
    result = flyrec("report", "-F", f"{event}: {condition}", path)
    assert bodies(result.stdout) == [body for body in every if re.search(printed, body)]
    assert 0 < len(bodies(result.stdout)) < len(every) and result.stderr == ""


def test_a_comparison_that_is_never_true_gets_a_warning(flyrec, path):
    result = flyrec("report", "-F", 'alpha: ip == "frist" || u == 2', path)
    assert bodies(result.stdout) == ["a2"] and 'ip is never "frist"' in result.stderr
    assert flyrec("report", "-F", 'alpha: ip == "first" || why =~ "const"', path).stderr == ""


@pytest.mark.parametrize("text, expected, is_as_stock", [
    ("dfd == -100", "1 2", False), ("-100 != dfd", "3", False), ("dfd < 0", "1 2", False),
    ("dfd >= 0", "3", False), ("dfd + 100 == 0", "1 2", False), ("dfd == 5", "3", False),
    ("offset < 0", "1", False), ("fd == 0xffffffff", "1 2", False), ("fd == -1", "2", False),
    ("dfd == 0xffffff9c", "1", True), ("dfd != 0xffffff9c", "2 3", True),
    ("dfd == 0xffffffffffffff9c", "2", True),
    ("dfd >= 0x80000000", "1 2 3", True), ("dfd & 0x80000000", "1 2", True),
    ("dfd > 0x7fffffff", "1 2 3", True),
])
def test_a_system_calls_argument_has_its_declared_type(flyrec, stock, tmp_path, text, expected,
                                                       is_as_stock):
    trace = trace_of_kernel()
    call = trace.add_format("syscalls", "sys_enter_x", [
        "int u", "unsigned long dfd", "unsigned long fd", "unsigned long offset"], '"%d", REC->u')
    for declared in "int dfd", "unsigned int fd", "off_t offset":
        call.text = call.text.replace(f"unsigned long {declared.split()[-1]}", declared)
    path = write_in_order(trace, [call(u=1, dfd=0xffffff9c, fd=0xffffffff, offset=-1),
                                  call(u=2, dfd=-100, fd=-1), call(u=3, dfd=1 << 32 | 5)],
                          tmp_path / "trace.dat")
    for program in (flyrec, stock) if is_as_stock else (flyrec,):
        assert shown(program, path, f"sys_enter_x: {text}") == expected
