# SPDX-License-Identifier: MIT
"""Standard input, pipes, packed files, and files that are no trace."""
import bz2
import gzip
import io
import lzma
import os
import pty
import re
import resource
import shutil
import stat
import subprocess
import tarfile
import zipfile

import pytest
import zstandard

from harness.library import build_example
from harness.programs import ROOT, Program
from test_previous_boot import BY_ADDRESS, make as make_two_boots

TRACE = ROOT / "utest/traces/beside-perf.dat"
OTHER = ROOT / "utest/traces/mixed.dat"
PLAIN = TRACE.read_bytes()
PACKERS = {"gzip": gzip.compress, "xz": lambda data: lzma.compress(data, preset=0),
           "zstd": zstandard.ZstdCompressor(write_checksum=True).compress}
each_packing = pytest.mark.parametrize("packing", PACKERS)


@pytest.fixture(autouse=True)
def temp(tmp_path, monkeypatch):
    """Each test runs in an empty directory, and must leave no temporary file."""
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture(scope="module")
def report(flyrec):
    return flyrec("report", TRACE).stdout


def save(name, data, mode=0o644):
    with open(name, "wb") as file:
        file.write(data)
    os.chmod(name, mode)
    return name


def shell(flyrec, script, **keywords):
    """In the script, $0 is flyrec and $1 is the trace."""
    return Program("bash")("-c", script, flyrec.path, TRACE, **keywords)


@pytest.mark.parametrize("command", [
    ["report"], ["report", "--check-events"], ["dump", "--all"], ["dump", "-v"], ["summary"],
    ["hist"], ["mem"], ["report", "--profile"],
    ["explain", "--task", "hackbench"], ["export", "--format", "jsonl"],
    ["query", "select count(*) from sched_switch"], ["diff", OTHER]], ids=lambda c: str(c[0]))
def test_each_command_reads_a_packed_pipe_as_it_reads_the_file(flyrec, command):
    if command[0] == "explain":
        command = [*command[:2], re.search(r"next_pid=([1-9]\d*)",
                                           flyrec("report", "-R", TRACE).stdout)[1]]
    name = save("sixteen.letter", PLAIN)
    assert len(name) == len("standard input")
    wanted = flyrec(*command, name).stdout.replace(f"-i {name}", "-i -")
    got = flyrec(*command, "-", input=gzip.compress(PLAIN)).stdout
    assert got.split() == wanted.replace(name, "standard input").split()


@pytest.mark.parametrize("script", [
    'cat $1 | $0 report -i -', 'cat $1 | $0 report /dev/stdin', '$0 report - < $1',
    '$0 report <(cat $1)', '$0 report < $1', 'gzip < $1 | $0 report',
    'mkfifo f; cat $1 > f & $0 report f', 'mkfifo f; $0 report f & cat $1 > f; wait $!',
    '(echo skip; cat $1) > f; { read; $0 report -; } < f', 'dd bs=3 < $1 | $0 report -',
    'xz -0 < $1 | gzip | $0 report -'])
def test_every_kind_of_stream(flyrec, report, script):
    assert shell(flyrec, script).stdout == report


@each_packing
def test_members_are_joined_whatever_the_name(flyrec, report, packing):
    parts = (PLAIN[:3], b"", PLAIN[3:20000], PLAIN[20000:])
    packed = b"".join(map(PACKERS[packing], parts)) + bytes(512)
    if packing == "zstd":
        packed = b"\x50\x2a\x4d\x18\x02\0\0\0hi" + packed
    assert flyrec("report", save("a.dat", packed)).stdout == report


def test_a_plain_file_needs_no_temporary_copy(flyrec, report):
    script = 'export TMPDIR=/nowhere; cp $1 a.gz; $0 report a.gz; $0 report - < $1'
    assert shell(flyrec, script).stdout == 2 * report


def test_with_no_name_trace_dat_comes_before_a_pipe(flyrec, report):
    assert "trace.dat: cannot open it" in flyrec("report", input=b"", status=1).stderr
    shutil.copy(TRACE, "trace.dat")
    save("list", b"one\ntwo\n")
    for script in ('cat list | { read; $0 report; cat; }', '{ read; $0 report; cat; } < list'):
        result = shell(flyrec, script)
        assert (result.stdout, result.stderr) == (report + "two\n", "")
    reader, writer = os.pipe()
    with open(reader), open(writer, "wb", buffering=0) as pipe:
        idle = flyrec("report", stdin=reader)
        pipe.write(OTHER.read_bytes()[:100])
        filled = flyrec("report", stdin=reader)
    assert (idle.stdout, idle.stderr) == (report, "")
    assert filled.stdout == report and "add -i -" in filled.stderr
    # The report is larger than a pipe, so this trace comes after its start and before its end.
    with subprocess.Popen([flyrec.path, "report"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as late:
        late.stdout.read(1)
        assert b"add -i -" in late.communicate(PLAIN[:100])[1]
    with open(OTHER) as other:
        assert flyrec("report", stdin=other).stdout == flyrec("report", OTHER).stdout


def test_with_no_trace_at_all_an_idle_pipe_is_not_awaited_for_ever(flyrec):
    reader, writer = os.pipe()
    with open(reader), open(writer, "wb"):
        assert "or - for standard input" in flyrec("report", stdin=reader, status=1).stderr


def test_standard_input_that_cannot_be_a_trace(flyrec):
    ours, theirs = pty.openpty()
    with open(ours), open(theirs):
        assert "this is a terminal" in flyrec("report", "-", stdin=theirs, status=2).stderr
    assert "standard input: the file is empty" in flyrec("report", "-", status=1).stderr
    assert "named twice" in flyrec("diff", "-", "/dev/stdin", status=2).stderr
    assert "not a trace.dat" in flyrec("report", "/dev/zero", status=1).stderr


def test_a_pipe_with_two_boots_is_read_once(flyrec, tmp_path):
    path = make_two_boots(BY_ADDRESS, with_top=True).write(tmp_path / "a.dat")
    assert flyrec("report", "-", input=path.read_bytes()).stdout == flyrec("report", path).stdout


def test_convert_split_and_restore(flyrec, report):
    packed = gzip.compress(PLAIN)
    flyrec("convert", "-i", "-", "-o", "out.dat", input=packed)
    assert flyrec("report", "out.dat").stdout == report
    flyrec("split", "-i", TRACE, "-e", "100", "-o", "plain")
    flyrec("split", "-i", "-", "-e", "100", "-o", "piped", input=packed)
    flyrec("split", "-i", save("a.dat.gz", packed), "-e", "100")
    assert len({flyrec("report", name).stdout for name in ("plain.1", "piped.1", "a.dat.1")}) == 1
    assert "-o BASE" in flyrec("split", "-i", "-", input=packed, status=2).stderr
    live = gzip.compress((ROOT / "utest/traces/released/1-live.dat").read_bytes())
    assert "with -o" in flyrec("restore", save("live.gz", live), status=2).stderr
    flyrec("restore", "-", "-o", "finished.dat", input=live)
    assert flyrec("report", "finished.dat").stdout == flyrec("report", "live.gz").stdout


def test_outputs_spare_a_packed_trace_and_follow_its_mode(flyrec):
    packed = gzip.compress(PLAIN)
    save("a.1", packed)
    assert "is the input" in flyrec("summary", "a.1", "--html", "a.1", status=2).stderr
    assert "is the input" in flyrec("split", "-i", "a.1", "-o", "a", status=2).stderr
    assert "is a trace" in flyrec("summary", TRACE, "--html", "a.1", status=2).stderr
    export = ["export", "--format", "jsonl", "-o"]
    flyrec(*export, "public", "a.1", umask=0o022)
    flyrec(*export, "private", save("b", packed, 0o600), umask=0o022)
    flyrec(*export, "piped", "-", input=packed, umask=0o022)
    assert [stat.S_IMODE(os.stat(name).st_mode)
            for name in ("public", "private", "piped")] == [0o644, 0o600, 0o600]


@pytest.mark.parametrize("script, names", [
    ("$0 summary < $1", {str(TRACE)}), ("cat $1 | $0 summary", {"-"}),
    ("$0 summary <(cat $1)", {"-"}), ("cat $1 | $0 summary - <(cat $1)", {"-", "FILE2"})])
def test_printed_commands_name_what_a_later_command_can_read(flyrec, script, names):
    assert set(re.findall(r" -i (\S+)", shell(flyrec, script).stdout)) == names


@each_packing
def test_a_cut_or_corrupt_archive_gives_what_it_can(flyrec, report, packing):
    pack = PACKERS[packing]
    packed = pack(PLAIN)
    for data, words in [(packed[:-2], "cut short"), (packed + b"something else", "corrupt"),
                        (packed[:-1] + bytes([packed[-1] ^ 1]), "corrupt")]:
        result = flyrec("report", "-", input=data, status=1)
        assert f"its {packing} data is {words}" in result.stderr and result.stdout == report
    result = flyrec("report", "-", input=pack(PLAIN[:45000]) + pack(PLAIN[45000:])[:12], status=1)
    assert result.stdout == flyrec("report", save("cut", PLAIN[:45000]), status=1).stdout != ""
    assert "cut short" in flyrec("report", "-", input=packed[:12], status=1).stderr
    flyrec("query", "select count(*) from sched_switch", "-", input=packed[:-2], status=1)


def test_limits_of_unpacking(fast_flyrec):
    def refusal(data, **keywords):
        return fast_flyrec("report", "-", input=data, status=1, **keywords).stderr

    zeroes = PACKERS["zstd"](bytes(1 << 24)) * 1000
    assert "not a trace.dat file (packed with zstd)" in refusal(zeroes, env={"TMPDIR": "/nowhere"})
    assert "past the limit" in refusal(PACKERS["zstd"](PLAIN) + zeroes)
    assert "over 128 MiB of memory" in refusal(b"\x28\xb5\x2f\xfd\x00\xa0" + bytes(20))
    wide = subprocess.run(["xz", "--lzma2=dict=192M,mf=hc3"], input=b"x", capture_output=True)
    assert "over 128 MiB of memory" in refusal(wide.stdout)
    nested = PLAIN
    for _ in range(4):
        nested = gzip.compress(nested)
    assert "packed over 3 times" in refusal(nested)


def test_a_missing_temporary_directory_or_a_size_limit_is_named(flyrec, temp):
    said = flyrec("report", "-", input=PLAIN, env={"TMPDIR": "/nowhere"}, status=1).stderr
    assert "/nowhere" in said and "set TMPDIR" in said
    said = flyrec("report", "-", input=PLAIN, status=1, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (4096, 4096))).stderr
    assert str(temp) in said and "ulimit -f" in said


def test_a_full_temporary_directory_is_named(flyrec, temp, namespaces):
    script = 'mount -t tmpfs -o size=16k none $TMPDIR && cat $1 | $0 report -'
    said = Program("unshare")("-m", "sh", "-c", script, flyrec.path, TRACE, status=1).stderr
    assert str(temp) in said and "No space left" in said and "set TMPDIR" in said


def test_a_foreign_file_is_named_packed_or_not(flyrec, report):
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.add(TRACE, "trace.dat")
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.write(TRACE, "trace.dat")
    flyrec("export", "--format", "perfetto", "-o", "perfetto", TRACE)
    with open("perfetto", "rb") as file:
        perfetto = file.read()
    for data, words in [
            (b"PERFILE2h" + bytes(99), "but a perf.data file"),
            (b"# tracer: nop\n#\n", "but ftrace's text"),
            (b"  sh-12 (   12) [003] d..2.  5.000001: sched_waking: pid=1\n", "but ftrace's text"),
            (b" 3)   0.120 us    |  schedule();\n", "but ftrace's text"),
            (b"  <idle>-0       3d.h2.   12us+: 0:120:R   + [003] 9: 0:R x\n", "but ftrace's text"),
            (report.encode(), "but ftrace's text"), (perfetto, "but a Perfetto trace"),
            (tar.getvalue(), "tar -xOf"), (zipped.getvalue(), "unzip -p"),
            (bz2.compress(PLAIN), "bzip2 -dc"), (b"\n<!DOCTYPE html>", "but a web page"),
            (b"\n\nsome words\n", "flyrec reads what")]:
        assert words in flyrec("report", save("file", data), status=1).stderr
        said = flyrec("summary", "-", input=gzip.compress(data), status=1).stderr
        assert words in said and "packed with gzip" in said


def test_trace_dat_does_not_stand_in_for_a_redirected_foreign_file(flyrec, report):
    shutil.copy(TRACE, "trace.dat")
    save("perf.data", b"PERFILE2h" + bytes(99))
    save("text", report.encode())
    assert "but a perf.data file" in shell(flyrec, "$0 report < perf.data", status=1).stderr
    assert "but ftrace's text" in shell(flyrec, "$0 report < text", status=1).stderr
    assert shell(flyrec, "{ read; $0 report; } < text").stdout == report


def test_restore_takes_no_foreign_or_packed_file_for_a_cpus_pages(flyrec, report):
    save("trace.dat", b"kept")
    for data, words in [(b"PERFILE2h" + bytes(9999), "but a perf.data file"),
                        (gzip.compress(report.encode()), "but ftrace's text"),
                        (gzip.compress(bytes(4096)), "packed with gzip; unpack it")]:
        assert words in flyrec("restore", "-i", TRACE, save("a.cpu0", data), status=1).stderr
    with open("trace.dat", "rb") as file:
        assert file.read() == b"kept"
    controller, terminal = os.openpty()
    with open(controller), open(terminal):
        assert "not a regular file" in flyrec("restore", "-i", TRACE, os.ttyname(terminal),
                                              status=2).stderr


def test_the_library_reads_a_packed_pipe(tmp_path):
    example = Program(build_example("libflyrec-event.3.txt", tmp_path))
    assert example("-", input=lzma.compress(PLAIN)).stdout == example(TRACE).stdout != ""
