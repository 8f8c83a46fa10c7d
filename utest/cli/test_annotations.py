# SPDX-License-Identifier: MIT
"""libflyrec-annotate and its source, with no kernel source and on the test's own processes."""
import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pytest

from harness.applications import ANNOTATED, Recorder, in_time_namespace, stop_script, verdict
from harness.library import build_example
from harness.network import wait_for
from harness.programs import BUILD, Program, helper

KINDS = [("span_begin", "x"), ("mark", "x"), ("counter", "x=-5000000000"),
         ("counter_real", "x=0.25"), ("span_end", "x")]


def counts(record):
    by_thread = defaultdict(list)
    for event in record.events():
        if event.text.startswith("n="):
            by_thread[event.pid].append(int(event.text[2:]))
    return by_thread


def step(program, expected):
    program.stdin.write("\n")
    program.stdin.flush()
    assert program.stdout.readline() == expected + "\n"


@contextlib.contextmanager
def running(*steps):
    with subprocess.Popen([ANNOTATED, *steps], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as program:
        assert program.stdout.readline() == "ready\n"
        yield program


@contextlib.contextmanager
def attached(record, program, *flags):
    """A session answers a save only after a round, which has switched the program on."""
    name = f"annotations-{os.getpid()}"
    with record.start("--annotations", "-P", str(program.pid), "--session", name, *flags) as run:
        try:
            assert "Recording" in run.stderr.readline()
            record.flyrec("session", "save", name, "-o", record.folder / "first.dat")
            yield run
        finally:
            run.terminate()


@pytest.mark.parametrize("clock", ["mono", "boot"])
def test_each_kind_in_every_reader(record, flyrec, clock):
    record("-C", clock, ANNOTATED, "name=the boss", "each=x")
    events = record.events()
    assert [(e.name, e.text) for e in events] == [("thread_name", "the boss"), *KINDS]
    assert {event.comm for event in events} == {"the boss"}
    path = record.folder / "trace.dat"
    ours = re.sub(r"\] \.{5} ", "] ", flyrec("report", "-t", path).stdout)
    # trace-cmd 3.1.6 prints the clock boot as a bare number.
    assert ours.split() == record.report().split() or clock == "boot"
    assert len(helper("kshark-events")(path).stdout.splitlines()) == len(events)


def test_times_agree_with_the_clock_to_100_ns(record):
    readings = [int(word) for word in record(ANNOTATED, "timed=300").stdout.split()]
    times = [int(event.ts.replace(".", "")) for event in record.events() if event.text == "now"]
    errors = sorted(max(before - ns, ns - after)
                    for ns, before, after in zip(times, readings[::2], readings[1::2]))
    # A time daemon may change the clock's rate meanwhile.
    assert len(errors) == 300 and errors[270] < 100


def test_threads_forks_execs_and_a_crash(record):
    result = record(ANNOTATED, "tid=first", "threads=3000", "fork=child", "close", "threads=10",
                    "exec", "sh", "-c", '"$0" tid=grandchild; exec "$0" tid=last crash', ANNOTATED,
                    status=128 + signal.SIGKILL)
    said = sorted(tuple(line.split()) for line in result.stdout.splitlines())
    assert len(said) == 20
    assert sorted((e.text, e.pid) for e in record.events() if e.name == "mark") == said
    assert sorted(counts(record).values()) == [list(range(10))] * 8 + [list(range(3000))] * 8


def test_later_calls_make_no_system_call_and_a_full_ring_counts(record):
    """The recorder is stopped meanwhile, so a call that waited for it would never end."""
    script = stop_script() + '; "$0" mark=first sealed=100000; echo $?; kill -CONT $PPID'
    result = record("--annotations", "-F", "sh", "-c", script, ANNOTATED)
    assert result.stdout == "0\n"
    stored, lost = verdict(result)
    assert stored + lost == 100000 + 7 and lost > 30000
    assert list(counts(record).values()) == [list(range(stored - 7))]
    assert "annotating faster" in result.stderr and "-b " not in result.stderr


def test_a_signal_handler_may_annotate(record):
    result = record(ANNOTATED, "mark=first", "signals=60000")
    assert sum(verdict(result)) == int(result.stdout) + 1
    assert list(counts(record).values()) == [list(range(60000))]


@pytest.mark.parametrize("flags", [["--last", "1min"], ["--one-shot"]], ids=["last", "one-shot"])
def test_a_loss_in_the_program_cuts_no_window(record, flags):
    script = stop_script() + '; "$0" mark=first count=70000; kill -CONT $PPID; "$0" mark=last'
    result = record(*flags, "--strict", "--annotations", "-F", "sh", "-c", script, ANNOTATED,
                    status=1)
    texts = defaultdict(list)
    for event in record.events():
        texts[event.name].append(event.text)
    assert texts["mark"] == ["first", "last"] and not texts["flyrec_short_window"]
    assert texts["flyrec_lost"] == [f"count={70000 - len(texts['counter'])}"]
    assert f", {70000 - len(texts['counter'])} lost; cause" in result.stderr
    assert "--strict: events were lost" in result.stderr
    assert result.stderr.count("the event flyrec_lost") == 1 and "-b " not in result.stderr


def test_names(record):
    odd = ['a "b"\\\n\x1b[2J%s%n', "", "é" * 600]
    record(ANNOTATED, "names=30000", "names=3", *(f"mark={name}" for name in odd), "mark")
    assert record.texts("mark") == [f"name {i}" for i in [*range(30000), 0, 1, 2]] + [
        "a _b____[2J%s%n", "", "é" * 500 + "...", "(null)"]


@pytest.mark.parametrize("compression", ["zstd", "zlib"])
def test_names_that_pack_too_well_can_be_read(record, flyrec, compression):
    script = 'for first in $(seq 0 2000 16000); do "$0" wide=$first; done'
    record("--compression", compression, "--annotations", "-F", "-c", "sh", "-c", script, ANNOTATED)
    names = [f"{i:01000}" for i in range(18000)]
    report = flyrec("report", record.folder / "trace.dat").stdout
    assert re.findall(r"mark: +(.*)", report) == names
    # trace-cmd 3.1.6 has no zlib.
    assert compression == "zlib" or re.findall(r"mark: +(.*)", record.report()) == names


def test_a_running_process_in_one_recording_after_another(record):
    with running("name=server", "mark=before", "await=ready", "each=x", "await=1", "mark=between",
                 "await=2", "count=99999", "await=3", "each=x", "threads=0", "await=4") as program:
        with attached(record, program):
            other = record("--annotations", "-P", program.pid, "--duration", "10ms", "-o", "b.dat")
            assert f"process {program.pid} are left out: another flyrec" in other.stderr
            step(program, "1")
        assert [(e.name, e.text) for e in record.events()] == [("thread_name", "server"), *KINDS]
        step(program, "2")
        # One that is killed leaves the switch on, and the ring to fill.
        with attached(record, program) as killed:
            killed.kill()
        step(program, "3")
        with attached(record, program, "--last", "1min"):
            program.stdin.write("\n")
            program.stdin.flush()
            assert "4\n" in program.stdout
            record.flyrec("session", "save", f"annotations-{os.getpid()}", "-o",
                          record.folder / "saved.dat")
        assert [(e.name, e.text) for e in record.events("saved.dat") if "flyrec" not in e.name] == [
            ("thread_name", "server"), *KINDS, *[("mark", "thread")] * 8]
        assert "DROPPED" not in record.report("saved.dat")


@pytest.mark.parametrize("flags, marks", [([], ["parent"]), (["-c"], ["child", "parent"])])
def test_children_of_a_running_process(record, flags, marks):
    with running("mark=no", "await=ready", "fork=child", "mark=parent", "await=done") as program:
        with attached(record, program, *flags):
            program.stdin.write("\n")
            program.stdin.flush()
            assert "done\n" in program.stdout
    assert record.texts("mark") == marks


def test_stream(flyrec):
    assert re.findall(r"(\w+): +(x.*)", flyrec("stream", ANNOTATED, "each=x").stdout) == KINDS


def test_it_needs_no_privilege(fast_flyrec, stock):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for path in fast_flyrec.path, ANNOTATED, BUILD / "libflyrec-annotate.so.1":
            shutil.copy(path, folder)
        nobody = {} if os.getuid() else {"user": 65534, "group": 65534, "extra_groups": []}
        Program("./flyrec")("record", "--preset", "spans", "./annotated", "mark=x", cwd=folder,
                            env={"LD_LIBRARY_PATH": name}, **nobody)
        assert stock("report", cwd=folder).stdout.endswith(" x\n")


def test_limits_do_not_harm_the_program(record):
    result = record("--annotations", "-F", "sh", "-c", 'ulimit -f 1000; exec "$0" each=x',
                    ANNOTATED)
    assert "some threads of process" in result.stderr and "ulimit -f" in result.stderr
    assert "an unknown number lost" in result.stderr
    assert "no process made an annotation" in record("--annotations", "-F", "true").stderr
    Program(ANNOTATED)("each=x", "threads=5", "fork=x", env={"FLYREC_RECORDER": "1:2:3:99"})


@pytest.mark.parametrize("compiler, link", [(("cc", "-std=c99"), "-lflyrec-annotate"),
                                            (("c++", "-xc++"), "-l:libflyrec-annotate.a")])
def test_the_manuals_example(record, compiler, link):
    record("--preset", "spans",
           build_example("libflyrec-annotate.3.txt", record.folder, compiler, link))
    assert record.texts("span_end") == ["request"] * 3


def test_a_scoped_span_in_cpp(record):
    source = '#include <flyrec/annotate.h>\nint main() { flyrec::span a("a"), b("b"); }'
    Program("c++")("-xc++", "-", "-I", BUILD.parent / "lib/include", "-L", BUILD,
                   "-l:libflyrec-annotate.a", input=source.encode(), cwd=record.folder)
    record("--preset", "spans", "./a.out")
    assert [event.text for event in record.events()] == ["a", "b", "b", "a"]


def test_it_depends_on_libc_alone():
    needs = Program("objdump")("-p", BUILD / "libflyrec-annotate.so").stdout
    assert re.findall(r"NEEDED +(\S+)", needs) == ["libc.so.6"]


FORGER = """
import fcntl, os, random, socket, struct, sys
door, secret, recording, _ = (int(word, 16) for word in os.environ["FLYREC_RECORDER"].split(":"))
def offer(data, size, seal=fcntl.F_SEAL_SHRINK, secret=secret, fd=None):
    memory = os.memfd_create("forged", os.MFD_ALLOW_SEALING)
    os.write(memory, data)
    os.ftruncate(memory, size)
    fcntl.fcntl(memory, fcntl.F_ADD_SEALS, seal)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.connect(f"\\0flyrec-{door:x}")
        socket.send_fds(line, [struct.pack("QQ", secret, 0)], [fd or memory] * 2)
def header(rings):
    fields = struct.pack("QiIII", 0x316365727966616e, os.getpid(), rings, 0, recording)
    return fields.ljust(65536, b"\\0")
offer(b"", 0)
offer(b"", 0, fd=os.pipe()[0])
offer(header(1), 1 << 22, seal=0)
offer(header(2 ** 32 - 1), 1 << 22)
offer(b"other", 1 << 22)
offer(b"never looked at", 1 << 22, secret=secret ^ 1)
random.seed(1)
for head in 1000, 2 ** 31:
    ring = struct.pack("I", head).ljust(256, b"\\0") + struct.pack("QIHBB", 0, recording, 0, 1, 0)
    offer(header(1) + ring + random.randbytes(1 << 16), 1 << 22)
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_forged_memory_harms_no_other_process(record):
    result = record("--annotations", "-F", sys.executable, "-c", FORGER, ANNOTATED, "mark=honest")
    for words, count in ("cut short", 2), ("not sealed", 2), ("not of a kind", 1), ("overwr", 1):
        assert result.stderr.count(words) == count, words
    assert record.texts("mark")[-1] == "honest"


@pytest.mark.parametrize("flags, expected", [([], 0), (["-c"], 500)])
def test_a_program_that_starts_later_loses_nothing(record, flags, expected):
    """It is not invited, and has ended long before the next search."""
    name = f"later-{os.getpid()}"
    with subprocess.Popen(["sh", "-c", 'read x; "$0" count=500; echo done; read x', ANNOTATED],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        with record.start("--annotations", "-P", str(parent.pid), "--session", name, *flags) as run:
            assert "Recording" in run.stderr.readline()
            step(parent, "done")
            record.flyrec("session", "stop", name)
            assert "missing" not in run.stderr.read()
    assert list(counts(record).values()) == [list(range(expected))] * bool(expected)


def test_a_program_that_began_while_the_session_was_armed_is_found_at_the_start(record):
    name = f"test-{os.getpid()}"
    script = 'read x; exec "$0" mark=early await=ready'
    with subprocess.Popen(["sh", "-c", script, ANNOTATED], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as program:
        with record.start("--annotations", "-P", str(program.pid), "--session", name,
                          "--armed") as run:
            assert "Armed" in run.stderr.readline()
            step(program, "ready")
            record.flyrec("session", "start", name)
            wait_for(lambda: "flyrec-annotate" in Path(f"/proc/{run.pid}/maps").read_text())
            record.flyrec("session", "stop", name)
            assert "none lost" in run.stderr.read()


def test_a_command_in_another_network_namespace_is_recorded(record, namespaces):
    result = record("--annotations", "-F", "unshare", "-n", ANNOTATED, "count=500")
    assert verdict(result) == (500, 0)


def test_a_later_program_in_another_network_namespace_loses_nothing(record, namespaces):
    script = 'read x; unshare -n "$0" count=500; echo done; read x'
    with subprocess.Popen(["sh", "-c", script, ANNOTATED], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as parent:
        with record.start("--annotations", "-c", "-P", str(parent.pid)) as run:
            assert "Recording" in run.stderr.readline()
            step(parent, "done")
            run.terminate()
            assert "none lost" in run.stderr.read()
    assert list(counts(record).values()) == [list(range(500))]


@pytest.mark.parametrize("step, is_told", [("count=5", False), ("threads=5", True)])
def test_threads_that_get_their_processes_id_are_told_of(record, namespaces, step, is_told):
    """The recorder is stopped until they have ended."""
    script = f'{stop_script()}; unshare -pf "$0" {step}; kill -CONT $PPID'
    result = record("--annotations", "-F", "sh", "-c", script, ANNOTATED)
    assert ("have their process's id" in result.stderr) == is_told and len(counts(record)) == 1


def test_a_killed_recorders_socket_file_is_removed_by_the_next(flyrec, tmp_path, namespaces):
    script = """mount -t tmpfs none /run
        "$0" record --annotations -F sh -c 'kill -KILL $PPID'
        ls /run/flyrec-annotate | wc -l
        "$0" record -q --annotations -F true
        ls /run/flyrec-annotate | wc -l"""
    result = Program("unshare")("-m", "sh", "-c", script, flyrec.path, cwd=tmp_path)
    assert result.stdout.split() == ["1", "0"]


def test_a_program_that_is_found_late_is_a_loss(record, namespaces):
    """With a network namespace and a /run of its own, it cannot reach the recorder's sockets."""
    inside = 'mount -t tmpfs none /run; exec "$0" mark=early await=ready'
    with subprocess.Popen(["sh", "-c", 'read x; unshare -mn sh -c "$1" "$0"', ANNOTATED, inside],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        with record.start("--strict", "--annotations", "-c", "-P", str(parent.pid)) as run:
            assert "Recording" in run.stderr.readline()
            step(parent, "ready")
            assert re.search(r"first annotations of process \d+ are missing", run.stderr.readline())
            run.terminate()
            assert "an unknown number lost" in run.stderr.read() and run.wait() == 1
    path = record.folder / "trace.dat"
    assert record.texts("flyrec_lost") == ["count=-1"]
    assert not json.loads(record.flyrec("summary", "--json", path).stdout)["whole"]
    row = json.loads(record.flyrec("export", "--format", "jsonl", path).stdout)
    assert (row["event"], row["fields"]) == ("lost", {"count": None})


@pytest.mark.parametrize("spare", [0, 1])
def test_a_recorder_that_runs_out_of_descriptors_leaves_no_whole_file(record, spare):
    """With none, poll() or accept() fails; with one, the shared memory cannot be received."""
    with record.start("--strict", "--annotations", "-F", "sh", "-c",
                      'echo ready; read x; "$0" count=5; read x', ANNOTATED) as run:
        assert run.stdout.readline() == "ready\n"
        Program("sh")("-c", stop_script(run.pid))
        used = {int(name) for name in os.listdir(f"/proc/{run.pid}/fd")}
        unused = [fd for fd in range(max(used) + 3) if fd not in used]
        before = resource.prlimit(run.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (unused[spare], before[1]))
        run.send_signal(signal.SIGCONT)
        print(file=run.stdin, flush=True)
        assert run.stderr.readline().startswith("flyrec: ")
        resource.prlimit(run.pid, resource.RLIMIT_NOFILE, before)
        run.communicate("\n")
    assert run.returncode == 1
    summary = record.flyrec("summary", "--json", record.folder / "trace.dat")
    assert not json.loads(summary.stdout)["whole"]


def test_a_sampled_symbol_shows_its_cut(flyrec, tmp_path, namespaces):
    name = "f" * 600
    (tmp_path / "spin.c").write_text(f"""#include <time.h>
        void {name}(void) {{ while (clock() < 100000) for (volatile int i = 0; i < 99999; i++); }}
        int main(void) {{ {name}(); }}""")
    Program("cc")("spin.c", "-o", "spin", cwd=tmp_path)
    Program("unshare")("-m", flyrec.path, "record", "--private", "-F", "-c", "--sample", "1000",
                       "./spin", cwd=tmp_path)
    assert f"user=[{name[:512]}..." in flyrec("report", cwd=tmp_path).stdout


@pytest.mark.parametrize("clock, name", [(time.CLOCK_MONOTONIC, "mono"),
                                         (time.CLOCK_BOOTTIME, "boot")])
@pytest.mark.parametrize("shifted", ["recorder", "program"])
def test_a_time_namespace_shifts_no_source(flyrec, stock, tmp_path, clock, name, shifted):
    prefix = [*in_time_namespace(5000), "--fork"]
    command = [flyrec.path, "record", "--private", "-F", "-c", "-C", name, "--annotations",
               "--sys", "mem", "--counter", "page-faults", "--sample", "1000",
               *(prefix if shifted == "program" else []),
               ANNOTATED, "mark=first", "sleep=300", "count=60000", "mark=last"]
    command = [*prefix, *command] if shifted == "recorder" else command
    began = time.clock_gettime(clock)
    Program("unshare")("-m", *command, cwd=tmp_path)
    ended = time.clock_gettime(clock)
    events = Recorder(flyrec, stock, tmp_path).events()
    assert {"mark", "sys_counter", "perf_counter", "sample"} <= {event.name for event in events}
    # trace-cmd prints the boot clock in nanoseconds.
    times = [float(event.ts) / (1e9 if name == "boot" else 1) for event in events]
    assert began < times[0] and times[-1] < ended
    first, last = (ts for ts, event in zip(times, events) if event.name == "mark")
    assert last - first >= 0.3
