"""--sys with no other source, which only reads /proc and /sys, and so needs no guest."""
import json
import re
import subprocess
import sys
from collections import defaultdict

import pytest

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


@pytest.mark.parametrize("flags", [[], ["--file-version", "6"], ["--splice"], ["--one-shot"]])
def test_each_listed_counter_is_recorded_with_its_unit(flyrec, readings, tmp_path, flags):
    flyrec("record", "--sys", "MEM, cpu", "--sys", "net,disk", *flags, "true", cwd=tmp_path)
    listed = dict(line.split() for line in flyrec("list", "--sys").stdout.splitlines())
    counters = readings()
    assert {name: values[0][1] for name, values in counters.items()} == {
        name: unit for name, unit in listed.items() if re.match(r"(mem|cpu|net|disk)\.", name)}
    assert len(counters["mem.free"]) >= 2 and counters["mem.free"][0][1:] == ("bytes", "flyrec-sys")
    assert counters["cpu.forks"][-1][0] >= counters["cpu.forks"][0][0] > 0


def test_a_file_is_read_anew_each_time(flyrec, readings, tmp_path):
    (tmp_path / "a b=c").write_text("-5\r\n")
    result = flyrec("record", "--sys-file", "queue.depth=a b=c", "--sys-file", "gone=absent",
                    "--sys-interval", "5", "sh", "-c",
                    "sleep 0.2; echo none >'a b=c'; sleep 0.2; echo 0x10 >'a b=c'", cwd=tmp_path)
    values = [value for value, _, _ in readings()["queue.depth"]]
    assert values[0] == -5 and values[-1] == 16 and set(values) == {-5, 16}
    (row,) = json.loads(flyrec("summary", "--json", cwd=tmp_path).stdout)["counters"]
    assert (row["lowest"], row["highest"], row["change"], row["unit"]) == (-5, 16, 21, "")
    assert result.stderr.count("--sys-file gone is left out: absent: No such file") == 1
    assert result.stderr.count("--sys-file queue.depth held no number") == 1


HOLDER = "import time; block = b'x' * (64 << 20); print(flush=True); time.sleep(0.5)"


def test_proc_follows_children_only_with_c(flyrec, readings, tmp_path):
    command = ["sh", "-c", '"$0" -c "$1"; :', sys.executable, HOLDER]
    flyrec("record", "--sys", "proc", "--sys-interval", "20ms", "-c", *command, cwd=tmp_path)
    largest = max(readings()["proc.rss"])
    assert 64 << 20 < largest[0] < 96 << 20 and largest[2].startswith("python")
    flyrec("record", "--sys", "proc", "--sys-interval", "20ms", *command, cwd=tmp_path)
    assert {task for _, _, task in readings()["proc.rss"]} == {"sh"}


def test_what_cannot_be_read_is_said(flyrec, tmp_path):
    assert "Is a directory" in flyrec("record", "--sys-file", "a=/", "true", cwd=tmp_path,
                                      status=1).stderr
    assert "ended before its first reading" in flyrec(
        "record", "--sys", "proc", "--sys-interval", "1h", "true", cwd=tmp_path).stderr


def test_it_ends_with_the_process_of_p(flyrec, readings, tmp_path):
    with subprocess.Popen(["sleep", "1.5"]) as sleeper:
        flyrec("record", "--sys", "proc", "-P", str(sleeper.pid), cwd=tmp_path)
    assert set(readings()["proc.threads"]) == {(1, "tasks", "sleep")}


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
    (["--sys-interval", "10"], "--sys-interval needs counters"),
    (["--sys", "mem", "-C", "local"], "only ftrace can read the clock local"),
])
def test_mistakes(flyrec, tmp_path, args, words):
    assert words in flyrec("record", *args, "true", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_verdict_that_cannot_be_printed_goes_to_stderr(flyrec, tmp_path):
    with open("/dev/full", "w") as full:
        result = flyrec("record", "--sys", "mem", "true", cwd=tmp_path, stdout=full)
    assert "No space left on device" in result.stderr and "none lost" in result.stderr
