# SPDX-License-Identifier: MIT
"""What `explain` says of a command's time, and of where it hangs, in a trace without switches."""
import pytest

from harness.explanations import explain_fixture, notes  # noqa: F401
from harness.kernel import Kernel

RECORDING, PROCESSES, RECORDING_END = 0xf109, 0xf10a, 0xf10e
MS = 1000000


class Command(Kernel):
    """Its pid is 1, and its recording ends at 3000. Times are in milliseconds."""

    def __init__(self, **times):
        super().__init__()
        self.add_option(RECORDING, "command-pid 1\ncommand one\n")
        self.add_option(PROCESSES, "1 1\n2 2\n3 3\n")
        self.add_option(RECORDING_END, str(3000 * MS))
        for key, ts in times.items():
            self.add_option(RECORDING, f"command-{key} {ts * MS}\n")
        self.call, self.back = (
            self.add_format("flyrec", name, ["const char * name", "const char * module"], '""')
            for name in ("py_call", "py_return"))

    def string(self, text):
        numbers = {known: number for number, known in self.strings.items()}
        number = numbers.get(text, len(self.strings) + 1)
        self.strings[number] = text
        return number

    def run(self, *calls):
        """Each is (pid, name, start, end or None). A name with a dot is of a Python call."""
        events = {}
        for pid, name, *times in calls:
            module, _, name = name.rpartition(".")
            fields = {"module": self.string(module)} if module else {}
            kinds = (self.call, self.back) if module else (self.begin, self.end)
            for kind, ts in zip(kinds, times):
                if ts:
                    events[ts * MS] = kind(pid, name=self.string(name), **fields)
        self.add(dict(sorted(events.items())))
        return self


@pytest.mark.parametrize("times, flags, opening", [
    ({"start": 1000, "end": 2500}, [], "one took 1.50 s."),
    ({"start": 1000, "end": 2500}, ["--task", "1"], "one took 1.50 s."),
    ({"start": 1000, "end": 2500}, ["--ts-offset", "5000000000"], "one took 1.50 s."),
    ({"start": 1000, "end": 2500}, ["--align-ts"], "one took at least 1.40 s."),
    ({"start": 1000, "end": 2500}, ["--to", "2.0"], "one took at least 1.00 s."),
    ({"start": 1000}, [], "one had not ended after 2.00 s."),
    ({"start": 1000, "end": 3001}, [], "one had not ended after 2.00 s."),
    ({"start": 2000, "end": 1000}, [], "one took at least 200 ms."),
    ({}, [], "one took at least 200 ms.")])
def test_a_duration_is_claimed_only_if_it_is_known(explain, times, flags, opening):
    found = explain(Command(**times).run((1, "load", 1100, 1300)), *flags)
    assert found["sentence"].startswith(opening)
    assert found["subject"].get("at_least", False) == ("at least" in opening)


def test_a_hang_outside_any_span_is_not_put_down_to_one(explain):
    sentence = explain(Command(start=1000).run((1, "load", 1100, 1300)))["sentence"]
    assert sentence.endswith("For the last 1.70 s, it was in no recorded span or call.")
    sentence = explain(Command(start=1000).run((2, "load", 1100, 1300)))["sentence"]
    assert sentence.startswith(
        "two took at least 200 ms. The recorded command had not ended after 2.00 s.")


def test_a_command_that_sleeps_through_the_end_has_not_ended(explain):
    trace = Command(start=1000)
    trace.add({1000 * MS: trace.switch(0, 1), 1001 * MS: trace.switch(1, 0)})
    assert explain(trace)["sentence"].startswith("one had not ended after 2.00 s.")


@pytest.mark.parametrize("end", [{}, {"end": 2900}])
def test_what_follows_an_interrupt_is_left_out(explain, end):
    trace = Command(start=1000, interrupted=2500, **end).run(
        (1, "job", 1100, 2700), (1, "m.stuck", 1500, 2600), (1, "m.clean_up", 2800, 2850))
    found = explain(trace)
    assert found["subject"]["interrupted"] and found["sentence"].startswith(
        "one had not ended after 1.50 s, when it was interrupted. "
        "It had been in m.stuck for 1.00 s.")
    assert explain(trace, "--span", "job")["sentence"].startswith(
        "job had not ended after 1.40 s, when it was interrupted.")
    assert explain(trace, "--span", "job", "--to", "3.0")["sentence"].startswith("job took 1.60 s.")
    assert explain(trace, "--span", "clean_up")["sentence"].startswith("m.clean_up took 50.0 ms.")


@pytest.mark.parametrize("times, pid", [({}, 3), ({"start": 1}, 3), ({"start": 1, "end": 2999}, 2)])
def test_a_shell_is_explained_by_the_step_that_hangs(explain, times, pid):
    found = explain(Command(**times).run((2, "m.first", 10, 2000), (3, "m.stuck", 2100, None)))
    assert found["subject"]["pid"] == pid
    assert ("It had been in m.stuck for 900 ms." in found["sentence"]) == (pid == 3)


def test_a_child_that_hangs_is_shown_up_to_the_scripts_own_code(explain):
    stack = [*(f"m.f{i}" for i in range(5)), "__main__.stuck", "m.run"]
    found = explain(Command(start=1000).run(
        (1, "m.join", 1100, None), *((2, name, 2000 - i, None) for i, name in enumerate(stack))))
    assert "It had been in m.join for 1.90 s. Also open: m.f0 in process 2." in found["sentence"]
    assert [call["stack"] for call in found["open_calls"]] == [["m.join"], stack[:-1]]


def test_a_child_that_was_killed_does_not_hang(explain):
    trace = Command(start=1000).run((1, "m.join", 1100, None), (2, "m.work", 1200, None))
    trace.add({1300 * MS: trace.add_format("flyrec", "thread_end", ["const char * name"], '""')(2)})
    assert [call["pid"] for call in explain(trace)["open_calls"]] == [1]


@pytest.mark.parametrize("flags, name", [([], "job"), (["--to", "1.6"], "load")])
def test_the_slowest_span_may_be_open(explain, flags, name):
    trace = Command(start=1000).run((1, "load", 1100, 1400), (1, "job", 1500, None))
    assert notes(explain(trace, *flags)).endswith(f" --span {name}")
