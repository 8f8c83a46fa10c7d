# SPDX-License-Identifier: MIT
"""hist. The recordings are from a guest, and each .txt beside them is trace-cmd 3.4's output."""
import random
import re
from collections import Counter, defaultdict

import pytest

from harness.events import write_in_order
from harness.programs import ROOT
from harness.tracegen import Id, Trace

TRACES = ROOT / "utest/traces/counts"
HARDIRQ, EARLIER_TASKS, UNRECORDED = 0x08, 0xf10b, 0xf10f
FUNCTIONS = "abcdefgh"


def blocks(text):
    """Equal counts may come in any order."""
    return sorted(text.rstrip("\n").split("\n\n"))


def headings(text):
    return re.findall(r"(?m)^  %([\d.]+) +(\(\d+\) \S+|<all pids>) +(\S+) #(\d+)$", text)


def stacks(text):
    """How often each task had each chain, from the callee outwards. It checks the shares too."""
    found = Counter()
    for block in filter(None, blocks(text)):
        (_, task, _, count), = headings(block)
        lines = block.split("\n")
        open_branches = [((task, lines[2].split("--- ")[1]), int(count))]
        found[open_branches[0][0]] += int(count)
        for line in lines[3:]:
            if fork := re.search(r"\|--%([\d.]+)-- (\S+)  # (\d+)$", line):
                del open_branches[(fork.start() + 1) // 13:]
                (parent, whole), name, count = open_branches[-1], fork[2], int(fork[3])
                assert fork[1] == f"{100 * count / whole:.2f}"
            elif name := line.strip("| "):
                parent, count = open_branches.pop()
            else:
                continue
            open_branches.append(((*parent, name), count))
            found[parent] -= count
            found[*parent, name] += count
    assert min(found.values(), default=0) >= 0
    return +found


class Kernel(Trace):
    def __init__(self, **layout):
        super().__init__(**layout)
        self.symbols.update({self.at(name): name for name in FUNCTIONS})
        self.symbols[0x9000] = "end"
        self.tasks.update({1: "one", 2: "two"})
        self.tick = self.add_format("test", "tick", [], '""')
        self._call = self.add_format("ftrace", "function",
                                     ["unsigned long ip", "unsigned long parent_ip"], '""')
        self._entry, self._exit = (
            self.add_format("ftrace", name, ["unsigned long func", "int depth"], '""')
            for name in ("funcgraph_entry", "funcgraph_exit"))
        self._stack = self.add_format("ftrace", "kernel_stack",
                                      ["int size", "unsigned long caller[8]"], '""')

    @staticmethod
    def at(name):
        return 0x1000 * (FUNCTIONS.index(name) + 1)

    def call(self, pid, name, caller):
        return self._call(pid, ip=self.at(name), parent_ip=self.at(caller) + 4)

    def entry(self, pid, name, depth):
        return self._entry(pid, func=self.at(name), depth=depth)

    def exit(self, pid, name, depth):
        return self._exit(pid, func=self.at(name), depth=depth)

    def stack(self, pid, names, **fields):
        return self._stack(pid, size=len(names), caller=[self.at(n) + 4 for n in names], **fields)


def chains(flyrec, path, *options):
    return {" ".join(chain): count
            for chain, count in stacks(flyrec("hist", *options, path).stdout).items()}


@pytest.mark.parametrize("flags, expected", [([], "kmem.hist.txt"), (["-P"], "kmem.hist-P.txt")])
def test_events_are_counted_as_by_trace_cmd(flyrec, flags, expected):
    result = flyrec("hist", *flags, "-i", TRACES / "kmem.dat")
    assert blocks(result.stdout) == blocks((TRACES / expected).read_text())
    counts = [int(count) for *_, count in headings(result.stdout)]
    assert counts == sorted(counts, reverse=True) and result.stderr == ""


def test_graphed_calls_are_counted_as_by_trace_cmd(flyrec):
    """Its shares are of one event more than its headings count."""
    ours = headings(flyrec("hist", TRACES / "graph.dat").stdout)
    theirs = headings((TRACES / "graph.headings.txt").read_text())
    assert sorted(row[1:] for row in ours) == sorted(row[1:] for row in theirs)
    assert all(share == f"{100 * int(count) / 732:.2f}" for share, *_, count in ours)


def test_the_function_tracer_gives_trace_cmds_trees_and_every_call(flyrec):
    """trace-cmd counts only the calls that made no other, so its shares are of fewer."""
    ours = flyrec("hist", TRACES / "function.dat").stdout

    def lines(block):
        return sorted(re.sub(r"^  %[\d.]+", "", block).split("\n"))
    theirs = blocks((TRACES / "function.hist.txt").read_text())
    assert len(theirs) == 15 and all(lines(b) in map(lines, blocks(ours)) for b in theirs)
    called = re.findall(r" function: +(\S+)", flyrec("report", TRACES / "function.dat").stdout)
    assert {name: int(count) for *_, name, count in headings(ours)} == Counter(called)


def test_each_real_stack_counts_once_for_its_event(flyrec):
    path = TRACES / "stacks.dat"
    expected, last = Counter(), {}
    for task, pid, cpu, event, frames in re.findall(
            r"(?m)^ *(\S+)-(\d+) +\[(\d+)\] \S+ +[\d.]+: (\w+):.*\n((?:=> .*\n)*)",
            flyrec("report", path).stdout):
        if event == "kernel_stack":
            expected[f"({pid}) {task}", f"*{last.pop(cpu)}*", *re.findall(r"=> (\S+)", frames)] += 1
        else:
            last[cpu] = event
    assert expected.total() > 400
    assert stacks(flyrec("hist", path).stdout) == expected


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_on_several_cpus(flyrec, tmp_path, seed):
    rng = random.Random(seed)
    trace = Kernel(big_endian=seed == 1, long_size=4 if seed == 2 else 8)
    expected, calls = Counter(), defaultdict(list)
    for ts in range(3000):
        cpu, pid = rng.randrange(3), rng.randrange(3)
        stack = calls[pid or ("idle", cpu)]
        task = f"({pid}) {['<idle>', 'one', 'two'][pid]}"
        choice = rng.random()
        if choice < 0.4 and stack:
            event = trace.exit(pid, stack.pop(0), len(stack))
        elif choice < 0.8:
            stack.insert(0, rng.choice("abc"))
            event = trace.entry(pid, stack[0], len(stack) - 1)
            expected[task, *stack] += 1
        else:
            event = trace.tick(pid)
            expected[task, "*tick*", *stack] += 1
        trace.top.cpu(cpu).event(ts, event)
    assert stacks(flyrec("hist", trace.write(tmp_path / "a")).stdout) == expected


def test_callers_that_only_some_events_have_are_a_fork(flyrec, tmp_path):
    trace = Kernel()
    events = [trace.tick(1), trace.tick(1), trace.stack(1, "ab"), trace.tick(1)]
    assert flyrec("hist", write_in_order(trace, events, tmp_path / "a")).stdout == (
        "  %100.00  (1) one                           tick #3\n"
        "         |\n"
        "         --- *tick*\n"
        "            |\n"
        "            |--%33.33-- a  # 1\n"
        "                       b\n")


def test_a_stack_finds_its_event(flyrec, tmp_path):
    trace = Kernel()
    path = write_in_order(trace, [
        trace.tick(1), trace.tick(1, common_flags=HARDIRQ),
        trace.stack(1, "hg", common_flags=HARDIRQ), trace.stack(1, "ab"),
        trace.call(1, "c", "d"), trace.stack(1, "hcde"),
        trace.tick(1), trace.stack(2, "f")], tmp_path / "a")
    assert chains(flyrec, path) == {
        "(1) one *tick* h g": 1, "(1) one *tick* a b": 1, "(1) one c d e": 1, "(1) one *tick*": 1,
        "(2) two *kernel_stack* f": 1}
    assert chains(flyrec, path, "-F", "function") == {"(1) one c d e": 1}


def test_a_stack_is_its_events_though_the_calls_that_took_it_were_traced(flyrec, tmp_path):
    """Linux 5.10 traces stack_trace_save(), here h."""
    trace = Kernel()
    graphed = [trace.tick(1), trace.entry(1, "h", 0), trace.exit(1, "h", 0), trace.stack(1, "ab"),
               trace.tick(1), trace.entry(1, "c", 0), trace.stack(1, "cd"), trace.exit(1, "c", 0)]
    called = [trace.tick(2), trace.call(2, "h", "g"), trace.stack(2, "ab"),
              trace.tick(2), trace.call(2, "c", "d"), trace.stack(2, "cde")]
    assert chains(flyrec, write_in_order(trace, graphed + called, tmp_path / "a")) == {
        "(1) one *tick* a b": 1, "(1) one h": 1, "(1) one *tick*": 1, "(1) one c d": 1,
        "(2) two *tick* a b": 1, "(2) two h g": 1, "(2) two *tick*": 1, "(2) two c d e": 1}


def test_hidden_calls_are_still_callers(flyrec, tmp_path):
    trace = Kernel()
    trace.top.cpu(0).event(1, trace.entry(1, "a", 0))
    trace.top.cpu(1).event(2, trace.tick(1))
    path = trace.write(tmp_path / "a")
    for options in (["--cpu", "1"], ["-F", "tick"]):
        assert chains(flyrec, path, *options) == {"(1) one *tick* a": 1}


def test_a_loss_is_told_and_no_caller_is_guessed_across_it(flyrec, tmp_path):
    trace = Kernel()
    cpu = trace.top.cpu(0)
    cpu.event(1, trace.entry(1, "a", 0))
    cpu.new_page(10, lost=7)
    cpu.event(10, trace.entry(1, "b", 1))
    path = trace.write(tmp_path / "a")
    assert chains(flyrec, path) == {"(1) one a": 1, "(1) one b": 1}
    assert "NOT WHOLE. 7 events were lost, in 1 gap. The counts" in flyrec("hist", path).stderr


def test_a_loss_with_no_count_does_not_hide_those_that_have_one(flyrec, tmp_path):
    trace = Kernel()
    cpu = trace.top.cpu(0).event(1, trace.tick(1))
    cpu.new_page(10, lost=7).event(10, trace.tick(1))
    cpu.new_page(20, lost=-1).event(20, trace.tick(1))
    path = trace.write(tmp_path / "a")
    words = "NOT WHOLE. Over 7 events were lost, in 2 gaps."
    assert words in flyrec("hist", path).stderr and words in flyrec("summary", path).stdout


def test_overwritten_events_are_told_unless_a_window_is_read(flyrec, tmp_path):
    trace = Kernel()
    trace.add_option(Id.CPUSTAT, "CPU: 0\noverrun: 5\n")
    path = write_in_order(trace, [trace.tick(1)], tmp_path / "a")
    assert "NOT WHOLE. The kernel overwrote 5 events." in flyrec("hist", path).stderr
    assert flyrec("hist", "--to", "100", path).stderr == ""


def test_what_the_recorder_missed_is_told(flyrec, tmp_path):
    trace = Kernel()
    trace.add_option(UNRECORDED, "a subinterpreter ran")
    result = flyrec("hist", write_in_order(trace, [trace.tick(1)], tmp_path / "a"))
    assert "NOT WHOLE. The recorder warned: a subinterpreter ran" in result.stderr


def test_instances_count_together_and_keep_their_own_calls(flyrec, tmp_path):
    trace = Kernel()
    other = trace.add_instance("other")
    trace.top.cpu(0).event(1, trace.entry(1, "a", 0))
    other.cpu(0).event(2, trace.entry(1, "b", 0))
    trace.top.cpu(0).event(3, trace.tick(1))
    other.cpu(0).event(4, trace.tick(1))
    text = flyrec("hist", trace.write(tmp_path / "a")).stdout
    assert headings(text)[0] == ("50.00", "(1) one", "tick", "2")
    assert {("(1) one", "*tick*", "a"), ("(1) one", "*tick*", "b")} < set(stacks(text))


def test_each_task_of_a_reused_pid_has_its_own_count(flyrec, tmp_path):
    trace = Kernel()
    trace.add_option(EARLIER_TASKS, b"1 2500 1 first\n")
    path = write_in_order(trace, [trace.tick(1)] * 3, tmp_path / "a")
    assert chains(flyrec, path) == {"(1) first *tick*": 2, "(1) one *tick*": 1}
    assert chains(flyrec, path, "-P") == {"<all pids> *tick*": 3}


def test_strange_events_and_names(flyrec, tmp_path):
    trace = Kernel()
    trace.tasks[1] = "\033[2J"
    trace.symbols.clear()
    events = [trace.entry(1, "a", 2**31 - 1), trace.exit(1, "a", -2**31), trace.entry(1, "a", -5),
              trace.call(1, "a", "b")[:12], b"\xee\xee\0\0\1\0\0\0", b"\0\0\0\0"]
    text = flyrec("hist", write_in_order(trace, events, tmp_path / "a")).stdout
    assert r"(1) \x1b[2J" in text and " 0x1000 #2\n" in text and " type 61166 #1\n" in text


def test_calls_past_the_deepest_stack_still_count(flyrec, tmp_path):
    trace = Kernel()
    events = [trace.entry(1, "a", depth) for depth in range(1030)]
    result = flyrec("hist", "-F", "funcgraph_entry: depth > 1020",
                    write_in_order(trace, events, tmp_path / "a"))
    assert headings(result.stdout) == [("100.00", "(1) one", "a", "9")]
    assert "some callers are left out" in result.stderr


@pytest.mark.parametrize("command", ["hist", "mem"])
def test_a_cut_file_and_a_latency_file_fail(flyrec, tmp_path, command):
    flyrec("convert", "-i", TRACES / "kmem.dat", "-o", tmp_path / "a", "--file-version", "6")
    (tmp_path / "cut").write_bytes((tmp_path / "a").read_bytes()[:-10000])
    assert "kmalloc" in flyrec("hist", tmp_path / "cut", status=1).stdout
    assert "cut" in flyrec(command, tmp_path / "cut", status=1).stderr
    latency = flyrec(command, ROOT / "utest/traces/released/1-latency.dat", status=None)
    assert latency.returncode and "latency" in latency.stderr and latency.stdout == ""
