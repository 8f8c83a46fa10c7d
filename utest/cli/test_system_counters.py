# SPDX-License-Identifier: MIT
"""--sys with no other source, which only reads /proc and /sys, and so needs no guest."""
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict

import pytest

from harness.network import wait_for
from harness.programs import helper

READING = re.compile(
    r"^sys: +(.*)-(\d+) +\[000\][ .]+([\d.]+): sys_counter: +(\S+)=(-?\d+) ?(\S*)$", re.M)


@pytest.fixture
def readings(flyrec, stock, tmp_path):
    """Each counter's (value, unit, task) in turn, on which stock and KernelShark must agree."""
    def read(name="trace.dat"):
        path = tmp_path / name
        found = READING.findall(flyrec("report", path).stdout)
        assert found == READING.findall(stock("report", path).stdout)
        assert helper("kshark-events")(path).stdout.count("sys_counter") == len(found)
        counters = defaultdict(list)
        for task, _, _, counter, value, unit in found:
            counters[counter].append((int(value), unit, task))
        return counters
    return read


@pytest.fixture
def start(network, flyrec, tmp_path):
    """Starts a recording, whose await_readings() waits for new readings of a counter."""
    def start(*args, until):
        name, path = f"sys{os.getpid()}", tmp_path / "so-far.dat"
        recorder = network.spawn(flyrec.path, "record", "--session", name, *args, folder=tmp_path)

        def count_since(began, counter):
            flyrec("session", "save", name, "-o", path)
            return sum(float(ts) > began and other == counter
                       for _, _, ts, other, _, _ in READING.findall(flyrec("report", path).stdout))

        def await_readings(counter):
            """Three, so that a whole turn has passed even if two processes have the counter."""
            began = time.monotonic()
            wait_for(lambda: count_since(began, counter) >= 3)

        recorder.await_words(until)
        recorder.await_readings = await_readings
        return recorder
    return start


@pytest.mark.parametrize("flags", [[], ["--file-version", "6"], ["--splice"], ["--one-shot"]])
def test_each_listed_counter_is_recorded_with_its_unit(flyrec, readings, tmp_path, flags):
    flyrec("record", "--sys", "MEM, cpu", "--sys", "net,disk", *flags, "true", cwd=tmp_path)
    listed = dict(line.split() for line in flyrec("list", "--sys").stdout.splitlines())
    counters = readings()
    assert {name: values[0][1] for name, values in counters.items()} == {
        name: unit for name, unit in listed.items() if re.match(r"(mem|cpu|net|disk)\.", name)}
    assert len(counters["mem.free"]) >= 2 and counters["mem.free"][0][1:] == ("bytes", "flyrec-sys")
    assert counters["cpu.forks"][-1][0] >= counters["cpu.forks"][0][0] > 0


def test_a_file_is_read_anew_each_time(flyrec, start, readings, tmp_path):
    (tmp_path / "a b=c").write_text("-5\r\n")
    (tmp_path / "steady").write_text("1")
    recorder = start("--sys-file", "queue.depth=a b=c", "--sys-file", "gone=absent",
                     "--sys-file", "steady=steady", "--sys-interval", "5", until="Recording")
    for text in "none\n", "0x10\n":
        recorder.await_readings("steady")
        (tmp_path / "a b=c").write_text(text)
    said = recorder.interrupt()
    values = [value for value, _, _ in readings()["queue.depth"]]
    assert values[0] == -5 and values[-1] == 16 and set(values) == {-5, 16}
    rows = json.loads(flyrec("summary", "--json", cwd=tmp_path).stdout)["counters"]
    (row,) = (row for row in rows if row["name"] != "steady")
    assert (row["lowest"], row["highest"], row["change"], row["unit"]) == (-5, 16, 21, "")
    assert said.count("--sys-file gone is left out: absent: No such file") == 1
    assert said.count("--sys-file queue.depth held no number") == 1


def test_a_file_that_is_replaced_is_followed(start, readings, tmp_path):
    for name, text in ("level", "1"), ("new", "2"), ("steady", "0"):
        (tmp_path / name).write_text(text)
    recorder = start("--sys-file", "level=level", "--sys-file", "steady=steady", until="Recording")
    recorder.await_readings("steady")
    (tmp_path / "new").rename(tmp_path / "level")
    recorder.interrupt()
    values = [value for value, _, _ in readings()["level"]]
    assert (values[0], values[-1]) == (1, 2)


HOLDER = "block = b'x' * (64 << 20); print('holding', flush=True); input()"


def test_proc_follows_children_only_with_c(start, readings):
    def sizes(*flags):
        recorder = start("--sys", "proc", "--sys-interval", "20ms", *flags,
                         "sh", "-c", '"$0" -c "$1"; :', sys.executable, HOLDER, until="holding")
        recorder.await_readings("proc.rss")
        recorder.send_line()
        recorder.wait()
        return readings()["proc.rss"]

    largest = max(sizes("-c"))
    assert 64 << 20 < largest[0] < 96 << 20 and largest[2].startswith("python")
    assert {task for _, _, task in sizes()} == {"sh"}


def test_what_cannot_be_read_is_said(flyrec, tmp_path):
    assert "Is a directory" in flyrec("record", "--sys-file", "a=/", "true", cwd=tmp_path,
                                      status=1).stderr
    assert "ended before its first reading" in flyrec(
        "record", "--sys", "proc", "--sys-interval", "1h", "true", cwd=tmp_path).stderr


def test_it_ends_with_the_process_of_p(start, readings):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        recorder = start("--sys", "proc", "-P", process.pid, until="Recording")
        recorder.await_readings("proc.threads")
    recorder.wait()
    assert set(readings()["proc.threads"]) == {(1, "tasks", "cat")}


def test_a_flight_recorder_keeps_the_newest(flyrec, readings, tmp_path):
    result = flyrec("record", "--sys", "mem", "--sys-interval", "2ms", "--last", "1min", "-b", "8",
                    "--duration", "1s", cwd=tmp_path)
    assert 0 < len(readings()["mem.free"]) < 30
    assert re.search(r"the buffers held only .* asked for; -b \d+M would do", result.stderr)


def test_stream_and_the_time_of_day(flyrec):
    text = flyrec("stream", "--sys", "mem", "--date", "-C", "boot", "true").stdout
    assert all(float(reading[2]) > 1e9 for reading in READING.findall(text))
    assert text.count("mem.free=") >= 2


@pytest.mark.parametrize("args, words", [
    (["--sys", "memory"], "'memory' is no group of counters; choose from mem, cpu,"),
    (["--sys", ","], "the list is empty"),
    (["--sys-file", "/proc/uptime"], "is not NAME=PATH"),
    (["--sys-file", "a=/x", "--sys-file", "a=/y"], "two files are named a"),
    (["--sys-file", "a=/proc/uptime"], "not one whole number"),
    (["--sys-file", "a=/dev/zero"], "not one whole number"),
    (["--sys-file", "mem.free=/x"], "those of --sys mem"),
    (["--sys-file", "a=/absent"], "there is nothing to record"),
    (["--sys", "mem", "--sys-interval", "10us"], "not between 1ms and 1h"),
    (["--preset", "spans", "--sys-interval", "10"], "--sys-interval needs counters"),
    (["--sys", "mem", "-C", "local"], "only ftrace can read the clock local"),
])
def test_mistakes(flyrec, tmp_path, args, words):
    assert words in flyrec("record", *args, "true", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_verdict_that_cannot_be_printed_goes_to_stderr(flyrec, tmp_path):
    with open("/dev/full", "w") as full:
        result = flyrec("record", "--sys", "mem", "true", cwd=tmp_path, stdout=full)
    assert "No space left on device" in result.stderr and "none lost" in result.stderr


def test_check_events_passes_our_own_formats(record, flyrec):
    record("--sys", "mem", "true")
    said = flyrec("report", "--check-events", record.folder / "trace.dat").stdout
    assert "sys_counter" not in said
