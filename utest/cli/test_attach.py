# SPDX-License-Identifier: MIT
"""flyrec attach, on generated files and on recorded ones. trace-cmd's own runs in a guest test."""
import gzip
import os
import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness.events import ticks
from harness.tracegen import Id
from harness.virtual import (GUEST_ID, GUEST_START, HOST_ID, HOST_START, OFFSET, guest_option,
                             guest_trace, host_trace)

ARGUMENTS = ("-s", OFFSET, "host.dat", "guest.dat", 499, 500, 501)
# The time of the guest's ticks on the host's clock, in nanoseconds.
ALIGNED = (HOST_START + 2000) // 2
LAYOUTS = {
    "zstd": {},
    "plain": {"compression": "none"},
    "v6": {"version": 6},
    "v6-be": {"version": 6, "big_endian": True, "long_size": 4},
    "be": {"big_endian": True},
}


class Pair:
    def __init__(self, flyrec, folder):
        self.flyrec, self.folder = flyrec, folder
        self.host, self.guest = folder / "host.dat", folder / "guest.dat"
        self.write(host_trace(), guest_trace())

    def write(self, host, guest):
        host.write(self.host)
        guest.write(self.guest)

    def attach(self, *args, **keywords):
        return self.flyrec("attach", *(args or ARGUMENTS), cwd=self.folder, **keywords)

    def report(self, program=None):
        return (program or self.flyrec)("report", "-t", "-i", self.host, "-i", self.guest).stdout

    def times(self):
        return {(tick.instance, tick.cpu): tick.ts
                for tick in ticks(self.flyrec("report", "-t", self.guest).stdout)}

    def threads(self):
        dump = self.flyrec("dump", "--options", self.host).stdout
        return [tuple(map(int, pair)) for pair in re.findall(r"(\d+) (-?\d+) \[guest cpu", dump)]

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}


@pytest.fixture
def pair(flyrec, tmp_path):
    return Pair(flyrec, tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_are_linked_and_keep_all_else(pair, flyrec, newest_stock, layout):
    host, guest = host_trace(**LAYOUTS[layout]), guest_trace(**LAYOUTS[layout])
    host.add_instance("other").cpu(1).event(HOST_START, host.formats[0](600))
    for trace in (host, guest):
        trace.add_option(0xe000, b"a stranger's option")
    pair.write(host, guest)

    def kept():
        return [(path.read_bytes()[:12], path.read_bytes().count(b"a stranger's option"),
                 flyrec("report", "--raw-ts", path).stdout) for path in (pair.host, pair.guest)]

    before = kept()
    # The second run has options to replace.
    pair.attach("-c", 300, "-s", OFFSET + 2, "host.dat", "guest.dat", 501)
    result = pair.attach()
    assert (result.stdout, result.stderr) == ("", "")
    assert kept() == before
    assert pair.times() == {("", 0): ALIGNED, ("", 1): ALIGNED}
    assert pair.threads() == [(0, 500), (1, 501)]
    assert pair.report().count("default_idle+0x10") == 4
    for path in (pair.host, pair.guest):
        assert flyrec("dump", "-v", path).stderr == ""
    assert pair.report(newest_stock) == pair.report()


def test_the_byte_orders_may_differ(pair):
    pair.write(host_trace(big_endian=True), guest_trace())
    pair.attach()
    assert pair.times() == {("", 0): ALIGNED, ("", 1): ALIGNED}
    assert "default_idle+0x10" in pair.report()


def test_each_cpu_of_each_buffer_has_its_offset(pair):
    guest = guest_trace(cpus=3)
    guest.add_instance("more").cpu(1).event(GUEST_START + 2000, guest.tick(7))
    pair.write(host_trace(), guest)
    pair.attach("-s", f" {OFFSET:#x}, 4, 2, 0", "-s", OFFSET + 10, "host.dat", "guest.dat",
                "500\n501,499\n")
    assert pair.times() == {("", 0): ALIGNED, ("", 1): ALIGNED + 5, ("", 2): ALIGNED + 5,
                            ("more", 1): ALIGNED + 5}
    assert pair.threads() == [(0, 500), (1, 501), (2, -1)]


@pytest.mark.parametrize("vcpus, expected", [
    ({500: 4, 501: 0}, [(0, 501), (1, 500)]),
    ({501: 1}, [(0, -1), (1, 501)]),
], ids=["gaps in the ids", "an idle vCPU"])
def test_cpus_are_numbered_as_the_guest_does(pair, vcpus, expected):
    pair.write(host_trace(vcpus), guest_trace())
    pair.attach()
    assert pair.threads() == expected


def test_a_second_guest(pair, flyrec):
    guest_trace(cpus=1, trace_id=0x333).write(pair.folder / "other.dat")
    pair.attach()
    pair.attach("-s", OFFSET, "host.dat", "other.dat", 600)
    assert pair.threads() == [(0, 500), (1, 501), (0, 600)]


def test_files_with_no_id_and_a_host_that_counts_ticks(pair):
    pair.write(host_trace(trace_id=None, clock="x86-tsc"), guest_trace(trace_id=None))
    pair.attach()
    assert pair.times() == {("", 0): HOST_START + 2000, ("", 1): HOST_START + 2000}
    assert "default_idle+0x10" in pair.report()
    done = pair.files()
    pair.attach()
    assert pair.files() == done


def test_measured_offsets_stay_unless_others_are_given(pair, flyrec):
    host, guest = host_trace(clock="mono"), guest_trace(clock="mono")
    host.add_option(Id.GUEST, guest_option(host, GUEST_ID, [-1, -1], "board"))
    guest.add_time_shift([[(0, 5, 1, 0), (10**10, 9, 1, 0)]] * 2)
    pair.write(host, guest)
    before = pair.guest.read_bytes()
    assert pair.attach("host.dat", "guest.dat", 500, 501).stderr == ""
    assert pair.guest.read_bytes() == before
    assert pair.threads() == [(0, 500), (1, 501)]
    assert "board [Guest name]" in flyrec("dump", "--options", pair.host).stdout


def test_the_time_index_stays_last(pair, flyrec):
    guest = guest_trace()
    for n in range(70000):
        guest.top.cpu(0).event(GUEST_START + 3000 + n, guest.tick(7, n=n))
    pair.write(host_trace(), guest)
    flyrec("convert", "-i", pair.guest, "-o", pair.guest)

    def index():
        data = pair.guest.read_bytes()
        assert data.endswith(b"flyindex")
        return data[int.from_bytes(data[-16:-8], "little"):-16]

    before = index()
    pair.attach()
    assert index() == before
    last = flyrec("report", "-t", "--from", f"{(HOST_START + 72998) // 2}ns", pair.guest)
    assert [tick.n for tick in ticks(last.stdout)] == [69998, 69999]


def test_owner_mode_attributes_and_links_stay(pair):
    try:
        os.setxattr(pair.host, "user.origin", b"lab")
        os.chown(pair.host, 1234, 4321)
    except OSError as error:
        pytest.skip(f"this needs root and extended attributes: {error}")
    pair.host.chmod(0o2664)
    pair.guest.rename(pair.folder / "real.dat")
    pair.guest.symlink_to("real.dat")
    pair.guest.chmod(0o400)
    pair.attach()
    status = pair.host.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o7777) == (1234, 4321, 0o2664)
    assert os.getxattr(pair.host, "user.origin") == b"lab"
    assert pair.guest.is_symlink() and pair.guest.stat().st_mode & 0o7777 == 0o400
    assert pair.times()["", 0] == ALIGNED


@pytest.mark.parametrize("shift, words", [
    (0, "lie before the host's; give -s the negative"),
    (2 * OFFSET, "lie after the host's"),
    (f"{OFFSET},3,1", "runs at another rate"),
])
def test_doubtful_times_get_a_warning(pair, shift, words):
    assert words in pair.attach("-s", shift, *ARGUMENTS[2:]).stderr


def test_a_date_gets_a_warning(pair):
    host = host_trace()
    host.add_option(Id.DATE, "0x1000")
    pair.write(host, guest_trace())
    assert "--nodate" in pair.attach().stderr


def refused(pair, *args):
    before = pair.files()
    result = pair.attach(*args, status=None)
    assert result.returncode and pair.files() == before
    return result.stderr


@pytest.mark.parametrize("args, words", [
    ("host.dat guest.dat", "and the pids of the host's threads"),
    ("host.dat guest.dat qemu", "'qemu' is not a whole number; after the two files"),
    ("host.dat guest.dat 499", "host.dat: none of those threads runs a vCPU, as thread 600 does"),
    ("host.dat guest.dat 500 600", "both 500 and 600 run a vCPU 0"),
    ("guest.dat host.dat 500", "guest.dat: it has no kvm_entry or kvm_exit"),
    ("host.dat ./host.dat 500", "as both the host's file and the guest's"),
    ("host.dat none.dat 500", "none.dat: cannot open it"),
    ("-s 1 -s 2 -s 3 host.dat guest.dat 500", "-s is given 3 times, and the guest has 2 CPUs"),
    ("-s 1,1,64 host.dat guest.dat 500", "-s: the fraction: '64' is not between"),
    ("-s 1,1,0,0,5 host.dat guest.dat 500", "has over four numbers"),
    ("-c 0 host.dat guest.dat 500", "-c: '0' is not between"),
])
def test_mistakes_change_nothing(pair, args, words):
    assert words in refused(pair, *args.split())


@pytest.mark.parametrize("host, guest, words", [
    ({"clock": "local"}, {}, "record the host with -C tsc2nsec"),
    ({}, {"clock": "mono"}, "record the guest with -C x86-tsc"),
    ({}, {"trace_id": HOST_ID}, "are of one recording"),
    ({}, {"gaps": True}, "guest.dat is not finished"),
])
def test_unfit_files_are_refused(pair, host, guest, words):
    pair.write(host_trace(**host), guest_trace(**guest))
    assert words in refused(pair)


def test_packed_and_damaged_files_are_refused(pair):
    whole = pair.guest.read_bytes()
    pair.guest.write_bytes(gzip.compress(whole))
    assert "guest.dat is packed" in refused(pair)
    pair.guest.write_bytes(whole[:-40])
    assert "guest.dat is cut short or damaged" in refused(pair)


@pytest.mark.parametrize("layout", ["plain", "v6"])
def test_any_damage_is_refused_or_kept(pair, flyrec, layout):
    """The bytes that are changed are those around the options, which attach reads again."""
    chance, guest = random.Random(os.environ.get("FLYREC_TEST_SEED", 1)), guest_trace(
        **LAYOUTS[layout])
    guest.add_instance("more").cpu(1).event(GUEST_START, guest.tick(7))
    pair.write(host_trace(), guest)
    whole, start = pair.files(), guest.marks[Id.OPTIONS]
    for _ in range(10):
        damaged = bytearray(whole["guest.dat"])
        damaged[start + chance.randrange(150)] = chance.choice([0, 1, 3, 0x10, 0xff])
        pair.host.write_bytes(whole["host.dat"])
        pair.guest.write_bytes(damaged)
        before = flyrec("report", "--raw-ts", pair.guest, status=None).stdout
        if pair.attach(status=None).returncode:
            assert pair.files() == {**whole, "guest.dat": damaged}
        else:
            assert flyrec("report", "--raw-ts", pair.guest).stdout == before


CHANGING_CALLS = "copy_file_range,pwrite64,ftruncate,fchmod,fsync,renameat,renameat2,unlinkat"


@pytest.mark.skipif(not shutil.which("strace"), reason="no strace")
@pytest.mark.parametrize("fault", ["signal=KILL", "signal=TERM", "error=ENOSPC"])
@pytest.mark.parametrize("layout", ["zstd", "v6"])
def test_no_fault_leaves_a_file_half_changed(fast_flyrec, tmp_path, layout, fault):
    pair = Pair(fast_flyrec, tmp_path)
    pair.write(host_trace(**LAYOUTS[layout]), guest_trace(**LAYOUTS[layout]))

    def traced(*options):
        return subprocess.run(["strace", f"--trace={CHANGING_CALLS}", *options, fast_flyrec.path,
                               "attach", *map(str, ARGUMENTS)], cwd=tmp_path, text=True,
                              capture_output=True, timeout=60)

    old = pair.files()
    calls = Counter(re.findall(r"(?m)^(\w+)\(", traced().stderr))
    new, states = pair.files(), set()
    between = {**old, "guest.dat": new["guest.dat"]}
    for call, nth in ((call, nth) for call in calls for nth in range(1, calls[call] + 1)):
        for name, content in old.items():
            (tmp_path / name).write_bytes(content)
        result = traced(f"--inject={call}:{fault}:when={nth}")
        now = {name: content for name, content in pair.files().items()
               if fault != "signal=KILL" or not name.endswith(".flyrec-tmp")}
        states.add([old, between, new].index(now))
        assert result.returncode or now == new
        if fault == "error=ENOSPC" and call in ("pwrite64", "ftruncate"):
            assert now == old and "the disk is full" in result.stderr
        pair.attach()
        assert pair.files() == new
    assert states == {0, 1, 2}
