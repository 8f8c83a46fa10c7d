# SPDX-License-Identifier: MIT
"""What `record` refuses before it looks at the kernel. No test here may get further than that."""
import fcntl
import os
import struct

import pytest

OLDER = b"an older recording"


@pytest.fixture
def refused(flyrec, tmp_path):
    """Runs record in a folder with a trace.dat, which must come through untouched."""
    (tmp_path / "trace.dat").write_bytes(OLDER)

    def run(*args, status=2, **keywords):
        before = sorted(tmp_path.iterdir())
        result = flyrec("record", "--private", "-F", "-c", "-e", "sched", *args, status=status,
                        cwd=tmp_path, **keywords)
        assert sorted(tmp_path.iterdir()) == before
        assert (tmp_path / "trace.dat").read_bytes() == OLDER
        assert result.stdout == ""
        return result.stderr
    return run


@pytest.mark.parametrize("options, words", [
    (["--after", "1s", "--last", "1s"], "--after counts from a trigger"),
    (["--max-saves", "3"], "--max-saves is for a flight recorder"),
    (["--last", "1s", "--max-saves", "0"], "--max-saves: "),
    (["--last", "0"], "--last: 0 is not between"),
    (["--last", "1s", "--one-shot"], "choose one kind"),
    (["--last", "1s", "-m", "100"], "-m is for events that are written as they come"),
    (["--on", "signal_generate sig == 10"], "is neither EVENT nor 'EVENT if FILTER'"),
    (["--on", "signal_generate if "], "is neither EVENT nor 'EVENT if FILTER'"),
])
def test_mistakes_with_a_flight_recorder(refused, options, words):
    assert words in refused(*options, "true")


@pytest.mark.parametrize("option", ["--proxy 3:1", "--fork"])
def test_trace_cmd_flags_that_we_lack(refused, option):
    assert f"{option.split()[0]}: flyrec does not have" in refused(*option.split(), "true")


@pytest.mark.parametrize("args, words", [
    (["--file-version", "8"], "--file-version"),
    (["--compression", "lz4"], "zstd, zlib, none"),
    (["--file-version", "6", "--compression", "zstd"], "version 6 cannot be compressed"),
    (["--compression", "ZLIB", "--file-version", "6"], "version 6 cannot be compressed"),
    (["-m", "lots"], "-m"),
    (["-r", "100"], "-r"),
    (["-s", "-1"], "-s"),
    (["--ts-offset", "soon"], "--ts-offset"),
    (["--housekeeping", ""], "--housekeeping"),
    (["--housekeeping", "0,8000"], "--housekeeping: CPU"),
    (["--user", "no such user"], "no user 'no such user'"),
    (["--temp", "trace.dat"], "--temp: trace.dat is not a directory"),
    (["--splise"], "did you mean --splice?"),
    (["-K"], "the trace that -K continues exists only machine-wide"),
    (["--compression", " lz4\n"], "'lz4' is not known"),
    (["--user", " "], "--user: the value is empty"),
    (["--temp", " absent "], "--temp:  absent "),
    (["-o", ""], "-o"),
    (["-o", "-"], "standard output"),
    (["-o", "."], "directory"),
    (["-o", "new/"], "directory"),
    (["-o", "/dev/zero"], "device"),
])
def test_bad_values_are_named(refused, args, words):
    assert words in refused(*args, "touch", "ran")


def test_user_needs_a_command(refused):
    assert "no command" in refused("--user", "nobody")


def test_output_in_a_missing_directory(refused):
    assert "absent/t.dat: cannot open its directory" in refused("-o", "absent/t.dat", "true",
                                                                status=1)


def test_output_that_is_a_pipe(refused, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "pipe" in refused("-o", "fifo", "true")


def test_output_that_is_a_loop_of_links(refused, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in refused("-o", "loop", "true", status=1)


def test_older_file_that_cannot_be_kept(refused, tmp_path):
    (tmp_path / "trace.dat.old").mkdir()
    assert "trace.dat.old, which is a directory" in refused("true")


@pytest.mark.parametrize("held", ["trace.dat", "trace.dat.flyrec-tmp"])
def test_output_that_another_recorder_holds(refused, tmp_path, held):
    (tmp_path / "link.dat").symlink_to("trace.dat")
    with open(tmp_path / held, "ab") as other:
        fcntl.fcntl(other, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        assert "another flyrec is writing" in refused("true")
        assert "another flyrec is writing" in refused("-o", "link.dat", "true")


@pytest.mark.parametrize("command, status, words", [
    ("no-such-command", 127, "no such command on PATH"),
    ("", 127, "cannot run"),
    ("./absent", 127, "No such file"),
    ("./trace.dat", 126, "Permission denied"),
    ("/", 126, "Is a directory"),
])
def test_command_that_cannot_be_run(refused, command, status, words):
    assert words in refused(command, status=status)


def test_command_on_path_that_is_not_executable(refused, tmp_path):
    assert "Permission denied" in refused("trace.dat", status=126, env={"PATH": str(tmp_path)})
