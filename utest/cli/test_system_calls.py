# SPDX-License-Identifier: MIT
"""The names of system calls, and which entries and exits are paired."""
import json
import os
import random
import re
import subprocess

import pytest

from harness.kernel import Kernel
from harness.tracegen import Id

RECORDING, SURVEY = 0xf109, 0xf10c
WIDE, TOP_OF_32 = [0x7ffc00001000], [0xffd01000, 0xf7f00000]


class Calls(Kernel):
    """Events are 10 ns apart, in the order in which they are added."""

    def __init__(self, machine="x86_64", survey=None, **layout):
        super().__init__(**layout)
        self.formats.remove(self.enter)
        self.enter = self.add_format("raw_syscalls", "sys_enter",
                                     ["long id", "unsigned long args[6]"], '""')
        self.named = self.add_format("syscalls", "sys_enter_writev", ["int __syscall_nr"], '""')
        self.exec = self.add_format("sched", "sched_process_exec", [
            "__data_loc char[] filename", "pid_t pid", "pid_t old_pid"], '""')
        self.fork = self.add_format("sched", "sched_process_fork", ["pid_t child_pid"], '""')
        self.now = 0
        if machine:
            self.add_option(Id.UNAME, f"Linux host 6.1.0 {machine}")
        if survey is not None:
            self.add_option(SURVEY, survey)

    def then(self, *events):
        for event in events:
            self.now += 10
            self.add({self.now: event})

    def entry_of(self, pid, number, args=()):
        return self.enter(pid, id=number, args=[*args, *[0] * (6 - len(args))])

    def make(self, pid, number, args=(), exit_number=None):
        self.then(self.entry_of(pid, number, args), self.leave(pid, id=exit_number or number))

    def mask(self):
        self.cpu_count = 2
        self.add_option(RECORDING, "recorder-pid 9\ncommand-pid 1\nbuffer \ncpus 0\n")


@pytest.fixture
def summarize(flyrec, tmp_path):
    return lambda trace: json.loads(flyrec(
        "summary", "--json", "--rows", "all", trace.write(tmp_path / "a.dat")).stdout)


@pytest.fixture
def counts(summarize):
    return lambda trace, part="syscalls": {
        row["name"]: row["count"] for row in summarize(trace).get(part, [])}


@pytest.mark.parametrize("machine, long_size, args, number, name", [
    ("x86_64", 8, WIDE, 20, "writev"), ("x86_64", 8, TOP_OF_32, 20, "getpid"),
    ("x86_64", 8, [], 20, "syscall 20"), ("x86_64", 8, [], 435, "clone3"),
    ("x86_64", 8, [0xffffff9c, 0xffffffff], 257, "syscall 257"),
    ("x86_64", 8, TOP_OF_32, 0x40000027, "getpid"),
    ("i686", 4, [], 20, "getpid"), ("i686", 8, WIDE, 20, "writev"),
    ("aarch64", 8, WIDE, 63, "read"), ("aarch64", 8, TOP_OF_32, 63, "dup2"),
    ("armv7l", 4, [], 0xf0005, "set_tls"), ("riscv64", 8, [], 259, "riscv_flush_icache"),
    ("loongarch64", 8, [], 63, "read"), ("ppc64le", 8, [], 286, "openat"),
    ("ppc", 4, [], 192, "mmap2"), ("s390x", 8, [], 288, "openat"), ("mips", 4, [], 4003, "read"),
    ("mips64", 8, [], 5000, "read"), ("mips64", 8, [], 4003, "read"),
    ("sparc64", 8, WIDE, 3, "syscall 3"), (None, 8, WIDE, 3, "syscall 3"),
])
def test_a_number_is_named_for_the_recorded_machine(counts, machine, long_size, args, number, name):
    trace = Calls(machine, long_size=long_size, big_endian=machine in ("s390x", "ppc"))
    trace.make(1, number, args)
    assert counts(trace) == {name: 1}


def test_the_symbols_tell_the_machine_of_a_file_with_no_uname(counts):
    trace = Calls(None)
    trace.symbols[0x4000] = "el0_svc"
    trace.make(1, 63, WIDE)
    assert counts(trace) == {"read": 1}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it reads x86's headers")
@pytest.mark.parametrize("bits, args", [(32, TOP_OF_32), (64, WIDE)])
def test_names_agree_with_the_kernels_headers(counts, bits, args):
    macros = subprocess.check_output(["cc", "-E", "-dM", "-include", f"asm/unistd_{bits}.h",
                                      "-x", "c", "/dev/null"], text=True)
    numbers = {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)
               if int(number) <= 448}
    trace = Calls()
    for pid, number in enumerate(numbers.values(), 1):
        trace.make(pid, number, args)
    assert counts(trace) == dict.fromkeys(numbers, 1)


def test_an_exec_changes_the_abi_and_children_inherit_it(counts):
    trace = Calls()
    trace.make(1, 59, WIDE, exit_number=11)
    trace.make(1, 20)
    trace.make(1, 120)
    trace.then(trace.fork(1, child_pid=2), trace.leave(3, id=120))
    trace.make(2, 20)
    trace.make(3, 20)
    trace.make(1, 358, exit_number=59)
    trace.make(1, 39)
    trace.make(4, 11)  # munmap, or an exec: nothing follows from it
    trace.make(4, 20)
    assert counts(trace) == {"execve": 1, "execveat": 1, "clone": 1, "getpid": 4,
                             "syscall 11": 1, "syscall 20": 1}


def test_an_exec_on_arm64_does_not_tell_the_new_abi(counts):
    trace = Calls("aarch64", survey="32-bit\n")
    trace.make(1, 221)
    trace.make(1, 20)
    assert counts(trace) == {"execve": 1, "syscall 20": 1}


def test_a_call_without_its_twin_is_a_32_bit_one(counts):
    trace = Calls()
    trace.then(trace.entry_of(1, 20), trace.named(1, **{"__syscall_nr": 20}), trace.leave(1, id=20))
    trace.make(2, 20)
    assert counts(trace) == {"writev": 1, "getpid": 1}


def test_the_survey_holds_until_events_are_lost(counts):
    trace = Calls(survey="32-bit 2\n")
    trace.make(1, 20)
    trace.make(2, 20)
    trace.top.cpu(0).new_page(trace.now + 5, lost=3)
    trace.make(1, 20)
    assert counts(trace) == {"writev": 1, "getpid": 1, "syscall 20": 1}


@pytest.mark.parametrize("evidence", ["event", "process", "only one", "none"])
def test_an_exec_in_a_second_thread_returns_in_the_first(summarize, evidence):
    trace = Calls()
    if evidence == "process":
        trace.then(trace.newtask(1, pid=2, clone_flags=0x10000))
    if evidence != "only one":
        trace.then(trace.entry_of(3, 59, WIDE))
    trace.then(trace.entry_of(1, 34, WIDE), trace.entry_of(2, 59, WIDE))
    trace.then(trace.exec(1, pid=1, old_pid=2) if evidence == "event" else trace.other(1))
    trace.then(trace.leave(1, id=59), trace.leave(1, id=59))
    assert [(row["name"], row["count"], row["max"]) for row in summarize(trace).get("syscalls", [])
            ] == ([] if evidence == "none" else [("execve", 1, 20)])


@pytest.mark.parametrize("survey, is_kept", [
    (None, False), ("pinned 2\n", False), ("pinned 1\n", True), ("pinned\nall-pinned\n", True),
    ("pinned 1\ncommand-cpus 0\n", True), ("pinned 1\nall-pinned\ncommand-cpus 0,1\n", False)])
def test_with_a_mask_and_no_switches_only_a_pinned_tasks_calls_count(summarize, survey, is_kept):
    trace = Calls(survey=survey)
    trace.mask()
    trace.make(1, 35, WIDE)
    trace.then(trace.marker(1, "B|1|span"), trace.marker(1, "E"))
    trace.then(trace.entry(1, func=0x1000), trace.exit(1, func=0x1000, calltime=1, rettime=9))
    trace.then(trace.entry(1, func=0x2000))
    trace.now += 10**9
    trace.then(trace.exit(1, func=0x2000, calltime=1, rettime=9))
    summary = summarize(trace)
    assert ("syscalls" in summary, "spans" in summary) == (is_kept, is_kept)
    assert {row["name"] for row in summary["functions"]} == ({"f", "g"} if is_kept else {"f"})
    assert any("3 calls or spans are left out" in note for note in summary["notes"]) != is_kept


@pytest.mark.parametrize("cpus, expected", [("0", {"nanosleep": 1}), ("0,1", {})])
def test_taskset_pins_the_command_until_it_moves_itself(counts, cpus, expected):
    trace = Calls(survey=f"pinned\ncommand-cpus {cpus}\n")
    trace.mask()
    for number in 203, 59, 35, 203, 35:
        trace.make(1, number, [0, *WIDE])
    assert counts(trace) == expected


def test_taskset_pins_a_command_that_left_the_recorded_cpus_in_its_exec(counts):
    trace = Calls(survey="pinned\ncommand-cpus 0\n")
    trace.mask()
    trace.make(1, 59, WIDE, exit_number=203)
    for number in 59, 35:
        trace.make(1, number, WIDE)
    assert counts(trace) == {"nanosleep": 1}


def test_with_a_mask_the_switches_tell_which_calls_count(summarize):
    trace = Calls()
    trace.tasks[4] = "migration/0"
    trace.mask()
    trace.then(trace.switch(0, 1))
    trace.make(1, 39, WIDE)
    for number, away in (
            (0, [trace.switch(1, 0), trace.wake(0, 1), trace.switch(0, 1)]),
            (35, [trace.switch(1, 0), trace.wake(0, 1, cpu=1), trace.switch(0, 1)]),
            (203, [trace.switch(1, 4, state=0), trace.switch(4, 2), trace.switch(2, 1)])):
        trace.then(trace.entry_of(1, number, WIDE), *away, trace.leave(1, id=number))
    assert {row["name"] for row in summarize(trace)["syscalls"]} == {"getpid", "read"}


def test_a_mask_that_the_file_does_not_state_shows_in_the_calls(counts):
    trace = Calls()
    trace.cpu_count = 2
    trace.make(1, 203, WIDE)
    trace.make(1, 39)
    trace.make(1, 0, exit_number=1)
    trace.make(1, 35)
    assert counts(trace) == {"getpid": 1}


def test_any_survey_and_any_calls(flyrec, tmp_path):
    chance = random.Random(int(os.environ.get("FLYREC_TEST_SEED", "1")))
    words = ["\n32-bit", "\npinned", "\nall-pinned", "\ncommand-cpus", "\n", "", "1", "2", "3",
             "0,1", "-1", "4194303", "4194304", "9" * 30, "\x1b"]
    numbers = [-1, 1, 2, 11, 56, 59, 60, 120, 203, 221, 231, 241, 322, 1 << 30]
    for _ in range(10):
        trace = Calls(chance.choice(["x86_64", "aarch64", None]),
                      " ".join(chance.choices(words, k=chance.randrange(8))))
        if chance.randrange(2):
            trace.mask()
        for _ in range(500):
            pid, other, number = chance.randrange(4), chance.randrange(4), chance.choice(numbers)
            trace.then(chance.choice([
                trace.entry_of(pid, number, chance.choice([[other], WIDE, TOP_OF_32])),
                trace.entry_of(pid, number)[:chance.randrange(8, 40, 4)],
                trace.leave(pid, id=number), trace.named(pid, **{"__syscall_nr": number}),
                trace.exec(pid, pid=pid, old_pid=other), trace.fork(pid, child_pid=other),
                trace.switch(pid, other, chance.choice([0, 1, 16]))]))
        result = flyrec("summary", "--json", trace.write(tmp_path / "a.dat"))
        assert all(row["max"] < 5000 for row in json.loads(result.stdout).get("syscalls", []))
