# SPDX-License-Identifier: MIT
"""What is said of probes without a kernel."""


def test_private_refuses_probes(flyrec, tmp_path):
    result = flyrec("record", "--private", "-o", tmp_path / "t.dat", "--kprobe", "vfs_read", "true",
                    status=2)
    assert "the event of --kprobe exists only machine-wide" in result.stderr


def test_list_of_a_program(flyrec):
    names = flyrec("list", "--uprobes", "/bin/bash").stdout.splitlines()
    assert names.count("readline") == 1 and "malloc" not in names
    assert "neither an ELF" in flyrec("list", "--uprobes", "/etc/passwd", status=2).stderr


def test_list_by_a_short_name(flyrec):
    assert "readline" in flyrec("list", "--uprobes", "bash").stdout.splitlines()
    libc = flyrec("list", "--uprobes", "libc").stdout
    assert "\nmalloc\n" in libc and flyrec("list", "--uprobes", "libc.so.6").stdout == libc
    assert "\nstd::thread::join()\n" in flyrec("list", "--uprobes", "stdc++").stdout
    assert "libstdcxx:throw(arg1:u64, arg2:u64)\n" in flyrec("list", "--usdt", "libstdc++").stdout
    assert "no such library" in flyrec("list", "--usdt", "libabsent", status=2).stderr
