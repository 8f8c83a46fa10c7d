# SPDX-License-Identifier: MIT
"""The BTF, the list of modules and the last boot's addresses survive every rewriting of a file."""
import random

import pytest

from harness.samples import numbers, ticking
from harness.tracegen import Id

# Nothing parses it in a file whose events have no arguments.
BTF = random.Random(1).randbytes(70000)
MODULES = "virtio_net 16384 0 - Live 0xffffffffc0000000\n"
# The kernel lay at the same address in the last boot, so that boot's events have the same names.
TEXT = 0x800
LAST_BOOT = f"{TEXT:x}\t[kernel]\n"
PLAIN_FORMATS = [("--file-version", 6), ("--compression", "none")]


def write_trace(path, **machine):
    trace, tick = ticking(**machine)
    buffers = [trace.top, trace.add_instance("io"), trace.add_instance("mem")]
    for n in range(20):
        buffers[n % 3].cpu(0).event(1000 + n, tick(n))
    trace.symbols[TEXT] = "_text"
    trace.files = {Id.BTF_FILE: BTF, Id.MODULES_FILE: MODULES}
    trace.add_option(Id.LAST_BOOT_INFO, "mem:" + LAST_BOOT)
    return trace.write(path)


def assert_has_all(flyrec, path, buffer="mem", is_cut=False):
    result = flyrec("dump", "--summary", "--options", path)
    assert f"[BTF, {len(BTF)} bytes]" in result.stdout and MODULES in result.stdout
    assert f"\n{buffer}:{LAST_BOOT}" in result.stdout
    assert "the recording is cut" in result.stderr if is_cut else result.stderr == ""


@pytest.mark.parametrize("machine", [{}, {"compression": "none", "big_endian": True}], ids=str)
def test_convert_keeps_them_where_both_versions_of_stock_read_on(tmp_path, flyrec, stock,
                                                                 newest_stock, machine):
    path = write_trace(tmp_path / "t.dat", **machine)
    for flags in [(), *PLAIN_FORMATS, ()]:
        assert flyrec("convert", "-i", path, *flags, path).stderr == ""
        assert_has_all(flyrec, path)
        assert (BTF in path.read_bytes()) or not flags
        for reader in (flyrec, stock, newest_stock):
            assert numbers(reader("report", "-i", path)) == list(range(20))
    # trace-cmd does not end the list with a NUL, so stray bytes of its heap may follow it.
    before, after = flyrec("dump", "--modules", path).stdout.split(MODULES)
    theirs = newest_stock("dump", "--modules", "-i", path).stdout
    assert theirs.startswith(before + MODULES) and theirs.endswith(after)


@pytest.mark.parametrize("flags, buffer", [((), "mem"), (("-B", "mem", "-t"), "")], ids=str)
def test_split_keeps_them(tmp_path, flyrec, flags, buffer):
    path = write_trace(tmp_path / "t.dat")
    flyrec("split", "-i", path, "-e", 3, *flags)
    assert_has_all(flyrec, tmp_path / "t.dat.1", buffer)


def test_split_leaves_the_last_boot_with_its_buffer(tmp_path, flyrec):
    flyrec("split", "-i", write_trace(tmp_path / "t.dat"), "-B", "io")
    assert "LAST_BOOT_INFO" not in flyrec("dump", "--options", tmp_path / "t.dat.1").stdout


def test_restore_keeps_them(tmp_path, flyrec):
    path = write_trace(tmp_path / "t.dat", gaps=True)
    before = path.read_bytes()
    flyrec("restore", path)
    assert path.read_bytes() != before
    assert_has_all(flyrec, path, is_cut=True)


@pytest.mark.parametrize("version", [6, 7])
def test_the_stale_offsets_that_stock_convert_leaves(tmp_path, flyrec, stock, version):
    stock("convert", "-i", write_trace(tmp_path / "t.dat"), "--file-version", version,
          "-o", tmp_path / "stale.dat")
    result = flyrec("report", tmp_path / "stale.dat")
    assert numbers(result) == list(range(20))
    assert "the BTF is not where option 23 says" in result.stderr
