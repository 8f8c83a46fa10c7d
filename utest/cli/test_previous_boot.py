# SPDX-License-Identifier: MIT
"""trace-cmd 3.4's files of a persistent buffer, which hold the later boot's symbols and tasks."""
import json
import re
import resource

import pytest

from harness.kernel import Kernel
from harness.tracegen import Id, Trace

NOW, THEN = 0xffffffff81000000, 0xffffffff81200000
MODULE_NOW, MODULE_THEN = 0xffffffffc0100000, 0xffffffffc0200000
BY_ADDRESS = f"{THEN:x}\t[kernel]\n{MODULE_NOW:x}\tgone\n{MODULE_THEN:x}\tfuse\n"
BY_DELTA = f"text delta:\t{NOW - THEN}\ndata delta:\t{NOW - THEN}\n"

OLD = [("<...>", "schedule+0x8", "old"), ("<...>", "fuse_open+0x4", "old"),
       ("<...>", f"{MODULE_NOW + 4:#x}", "old")]
NEW = [("today", "decoy+0x8", "new"), ("today", f"{MODULE_THEN + 4:#x}", "new"),
       ("today", "fuse_open+0x4", "new")]


def make(info, with_top=False):
    """Both boots' events hold the same addresses and the same pid."""
    trace = Trace()
    call = trace.add_format("test", "call", ["void * site", "const char * why"],
                            '"site=%pS why=%s", REC->site, REC->why')
    trace.tasks[7] = "today"
    trace.symbols = {NOW: "_text", NOW + 0x1000: "schedule", THEN + 0x1000: "decoy",
                     NOW + 0x800000: "_end", MODULE_NOW: "fuse_open\t[fuse]",
                     MODULE_NOW + 0x100: "fuse_exit\t[fuse]"}
    trace.strings = {NOW + 0x2000: "old", THEN + 0x2000: "new"}
    trace.files[Id.MODULES_FILE] = f"fuse 8192 0 - Live {MODULE_NOW:#x}\n"
    trace.add_option(Id.LAST_BOOT_INFO, f"crash:{info}")
    for start, buffer in enumerate([trace.add_instance("crash")] + [trace.top] * with_top, 1):
        for n, site in enumerate((THEN + 0x1008, MODULE_THEN + 4, MODULE_NOW + 4)):
            buffer.cpu(0).event(start * 10**9 + n, call(pid=7, site=site, why=THEN + 0x2000))
    return trace


def calls(flyrec, *arguments):
    return re.findall(r"(\S+)-7 .* site=(\S+) why=(\S+)", flyrec("report", *arguments).stdout)


def test_addresses_are_the_previous_boots(flyrec, tmp_path):
    assert calls(flyrec, make(BY_ADDRESS).write(tmp_path / "a.dat")) == OLD


def test_a_delta_places_no_module(flyrec, tmp_path):
    assert calls(flyrec, make(BY_DELTA).write(tmp_path / "a.dat")) == [
        OLD[0], ("<...>", f"{MODULE_THEN + 4:#x}", "old"), OLD[2]]


@pytest.mark.parametrize("info", ["# Current\n", "text delta:\t0\ndata delta:\t0\n"])
def test_a_persistent_buffer_may_hold_this_boot(flyrec, tmp_path, info):
    assert calls(flyrec, make(info).write(tmp_path / "a.dat")) == NEW


def test_an_unknown_form_names_nothing(flyrec, tmp_path):
    found = calls(flyrec, make("moved far\n").write(tmp_path / "a.dat"))
    assert [(task, site[:2]) for task, site, _ in found] == [("<...>", "0x")] * 3


def test_a_profiles_pid_is_for_both_boots_of_its_file(flyrec, tmp_path):
    both = make(BY_ADDRESS, with_top=True).write(tmp_path / "both.dat")
    other = make("# Current\n").write(tmp_path / "other.dat")
    for pids, tasks in [((7, 8), ["today-7", "<...>-7"]), ((8, 7), ["today-7"])]:
        text = flyrec("report", "--profile", "-i", both, "--pid", str(pids[0]),
                      "-i", other, "--pid", str(pids[1])).stdout
        assert re.findall(r"task: (.*)", text) == tasks


def test_two_boots_in_one_file_each_have_their_names(flyrec, tmp_path):
    both = make(BY_ADDRESS, with_top=True).write(tmp_path / "both.dat")
    other = make("# Current\n").write(tmp_path / "other.dat")
    assert calls(flyrec, both) == OLD + NEW
    assert calls(flyrec, "-i", both, "-F", f"call: site == {THEN + 0x1008:#x}",
                 "-i", other, "-F", "call: site == 0") == [OLD[0], NEW[0]]
    flyrec("export", "--format", "jsonl", "-i", both, "-o", tmp_path / "rows.jsonl")
    rows = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert [("today" in row, '"old"' in row) for row in rows] == (
        [(False, True)] * 3 + [(True, False)] * 3)
    assert "6 events" in flyrec("summary", "-i", both).stdout


def test_two_boots_are_still_one_file(flyrec, tmp_path):
    """All but the names is as if the buffer were of this boot."""
    def outputs(info):
        trace = make(info, with_top=True)
        trace.add_option(Id.CPUSTAT, "CPU: 0\ndropped events: 5\n")
        path = trace.write(tmp_path / "a.dat")
        export = flyrec("export", "--format", "jsonl", path)
        return ([flyrec("report", flag, path).stdout for flag in ("--stat", "--cpus", "--events")],
                re.sub(r" +\S+-7 .*", "", flyrec("report", path).stdout),
                '"file"' in export.stdout, export.stderr,
                re.findall(r"dropped \d+ events", flyrec("summary", "-i", path).stdout))

    assert outputs(BY_ADDRESS) == outputs("# Current\n")


@pytest.mark.parametrize("code", [["x" * 2**22], ["f"] * 500_000], ids=["long", "many"])
def test_a_module_at_a_thousand_addresses_is_cheap(fast_flyrec, tmp_path, code):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (3, 3))

    trace = make(BY_ADDRESS + "".join(f"{n << 24:x}\tfuse\n" for n in range(1, 1000)))
    trace.symbols.update({NOW + 8 * n: "filler" for n in range(1, 500)})
    trace.symbols.update({MODULE_NOW + n: f"{name}\t[fuse]" for n, name in enumerate(code)})
    result = fast_flyrec("report", trace.write(tmp_path / "a.dat"), preexec_fn=limit)
    assert "site=schedule+0x8" in result.stdout


@pytest.mark.parametrize("form", [["--file-version", "6"], ["--compression", "none"], []])
def test_convert_keeps_the_boots(flyrec, tmp_path, form):
    both = make(BY_ADDRESS, with_top=True).write(tmp_path / "both.dat")
    flyrec("convert", "-i", both, "-o", tmp_path / "new.dat", *form)
    assert calls(flyrec, tmp_path / "new.dat") == OLD + NEW


@pytest.mark.parametrize("choice, expected", [
    ([], OLD + NEW), (["-B", "crash"], OLD), (["-B", "crash", "-t"], OLD), (["--top"], NEW),
    (["--top", "-b", "crash"], NEW)])
def test_split_keeps_the_boots(flyrec, tmp_path, choice, expected):
    both = make(BY_ADDRESS, with_top=True).write(tmp_path / "both.dat")
    flyrec("split", "-i", both, "-o", tmp_path / "part.dat", *choice)
    part, = tmp_path.glob("part.dat*")
    assert calls(flyrec, part) == expected


def test_too_many_persistent_buffers_are_refused(flyrec, tmp_path):
    trace = make(BY_ADDRESS)
    for n in range(16):
        trace.add_option(Id.LAST_BOOT_INFO, f"b{n}:{BY_ADDRESS}")
    result = flyrec("report", trace.write(tmp_path / "a.dat"), status=1)
    assert "over 16 persistent buffers" in result.stderr


def test_with_no_list_of_names_a_task_has_its_latest(flyrec, tmp_path):
    """A child is born with its parent's name, and may crash before it is ever switched out."""
    trace = Kernel()
    trace.tasks.clear()
    run = trace.add_format("sched", "sched_process_exec",
                           ["__data_loc char[] filename", "pid_t pid"], '""')
    trace.add(dict(enumerate([
        trace.sched_switch(1, prev_pid=1, prev_comm="bash", next_pid=7, next_comm="bash"),
        trace.other(7), run(7, pid=7, filename="/opt/a-culprit-with-a-long-name"), trace.other(7),
        trace.sched_switch(7, prev_pid=7, prev_comm="renamed", next_pid=7, next_comm="renamed"),
        trace.other(7)], 1)))
    path = trace.write(tmp_path / "a.dat")
    expected = ["bash", "a-culprit-with-", "renamed"]
    assert re.findall(r"(\S+)-7 .* other:", flyrec("report", path).stdout) == expected
    rows = map(json.loads, flyrec("export", "--format", "jsonl", path).stdout.splitlines())
    assert [row["comm"] for row in rows if row["event"] == "other"] == expected
