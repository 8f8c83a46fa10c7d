# SPDX-License-Identifier: MIT
"""The text of events: the stock plugins' forms, the plugins themselves, and bare fields."""
import random
import re
import subprocess

import pytest

from harness.events import bodies, trace_of_kernel, write_in_order

LAYOUTS = pytest.mark.parametrize("layout", [
    {}, {"big_endian": True}, {"long_size": 4}, {"long_size": 4, "big_endian": True},
], ids=["le64", "be64", "le32", "be32"])

SWITCH_FIELDS = ["char prev_comm[16]", "pid_t prev_pid", "int prev_prio", "long prev_state",
                 "char next_comm[16]", "pid_t next_pid", "int next_prio"]
WAKEUP_FIELDS = ["char comm[16]", "pid_t pid", "int prio", "int target_cpu"]
FUTEX_FIELDS = ["int __syscall_nr", "u32 * uaddr", "long op", "long val", "void * utime",
                "u32 * uaddr2", "long val3"]
PLUGIN_EVENTS = {
    ("kvm", "kvm_exit"): ["unsigned int exit_reason", "unsigned long guest_rip", "u32 isa",
                          "u64 info1", "u64 info2"],
    ("kvm", "kvm_entry"): ["unsigned int vcpu_id", "unsigned long rip"],
    ("kvm", "kvm_emulate_insn"): ["u64 rip", "u32 csbase", "u8 len", "u8 insn[15]", "u8 flags",
                                  "u8 failed"],
    ("kvm", "kvm_nested_vmexit"): ["u64 rip", "u32 exit_code", "u64 exit_info1", "u64 exit_info2",
                                   "u32 exit_int_info", "u32 exit_int_info_err", "u32 isa"],
    ("kvmmmu", "kvm_mmu_get_page"): ["u64 gfn", "u32 role", "u32 root_count", "bool unsync",
                                     "bool created"],
    ("mac80211", "drv_bss_info_changed"): [
        "char wiphy_name[32]", "enum nl80211_iftype vif_type", "__data_loc char[] vif_name",
        "u32 changed", "bool assoc", "u16 aid", "bool cts", "u64 sync_tsf"],
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.dat"


def switch_format(trace, letters):
    pairs = ", ".join(f'{{ {1 << bit:#x}, "{letter}" }}' for bit, letter in enumerate(letters))
    return trace.add_format(
        "sched", "sched_switch", SWITCH_FIELDS,
        f'"state=%s", REC->prev_state ? __print_flags(REC->prev_state, "|", {pairs}) : "R"')


def plugin_format(trace, system, name):
    return trace.add_format(system, name, PLUGIN_EVENTS[system, name], '"its own format"')


@LAYOUTS
def test_forms_are_those_of_the_stock_plugins(flyrec, stock, path, layout):
    trace = trace_of_kernel(**layout)
    add = trace.add_format
    switch = switch_format(trace, "SDTtXZPI")
    wakeup = add("sched", "sched_wakeup", WAKEUP_FIELDS, '"x"')
    old_wakeup = add("sched", "sched_wakeup_new",
                     ["char comm[16]", "pid_t pid", "int prio", "int success"], '"x"')
    start = add("timer", "hrtimer_start",
                ["void * hrtimer", "void * function", "s64 expires", "s64 softexpires"], '"x"')
    old_expire = add("timer", "hrtimer_expire_entry", ["void * timer", "s64 now"], '"x"')
    kfree = add("kmem", "kfree", ["unsigned long call_site", "int n"], '"n=%d", REC->n')
    flush = add("tlb", "tlb_flush", ["int reason", "unsigned long pages"], '"x"')
    cases = [
        (switch(prev_comm="a b", prev_pid=7, prev_prio=120, prev_state=3,
                next_comm="0123456789abcdef", next_pid=4194303, next_prio=-1),
         "a b:7 [120] S|D ==> 0123456789abcdef:4194303 [-1]"),
        (wakeup(comm="12345678", pid=9, prio=49, target_cpu=7), "12345678:9 [49] CPU:007"),
        (wakeup(comm="dl", pid=9, prio=-1, target_cpu=1024), "dl:9 [4294967295] CPU:1024"),
        (old_wakeup(comm="sh", pid=9, prio=120, success=1), "sh:9 [120] success=1"),
        (start(hrtimer=0xbeef, function=0x2000, expires=10, softexpires=9),
         "hrtimer=0xbeef function=second/0x0 expires=10 softexpires=9"),
        (start(function=0x10), "hrtimer=0x0 function=0x00000010 expires=0 softexpires=0"),
        (old_expire(timer=5, now=1 << 40), "hrtimer=0x5 now=1099511627776"),
        (kfree(call_site=0x1010, n=1), "(first+0x10) n=1"),
        (kfree(call_site=0x10, n=2), "n=2"),
        (flush(reason=1, pages=3), "pages=3 reason=remote shootdown (1)"),
        (flush(reason=4, pages=1), "pages=1 reason= (4)"),
    ]
    write_in_order(trace, [event for event, _ in cases], path)
    for program in flyrec, stock:
        assert bodies(program("report", path).stdout) == [text for _, text in cases]


@LAYOUTS
def test_every_futex_operation(flyrec, stock, path, layout):
    trace = trace_of_kernel(**layout)
    futex = trace.add_format("syscalls", "sys_enter_futex", FUTEX_FIELDS, '"op: %lx", REC->op')
    write_in_order(trace, [futex(uaddr=1, op=op, val=20, utime=30, uaddr2=4, val3=5)
                           for op in (128 + 256 + 9, 99, *range(13))], path)
    ours = bodies(flyrec("report", path).stdout)
    assert ours[:2] == ["op=FUTEX_WAIT_BITSET|FUTEX_PRIVATE_FLAG|FUTEX_CLOCK_REALTIME "
                        "uaddr=0x00000001 val=0x00000014 utime=0x0000001e val3=0x00000005",
                        "op: 63"]
    assert ours == bodies(stock("report", path).stdout)


@pytest.mark.parametrize("letters, expected", [
    ("SDTtZXxKWP", ["R", "Z", "X", "x", "D|K", "W", "R"]),
    ("SDTtXZPI", ["R", "X", "Z", "P", "D|I", "R", "R"]),
], ids=["linux-3.10", "linux-6.12"])
def test_state_letters_come_from_the_recorded_format(flyrec, path, letters, expected):
    trace = trace_of_kernel()
    switch = switch_format(trace, letters)
    write_in_order(trace, [switch(prev_state=s) for s in (0, 16, 32, 64, 130, 256, 1024)], path)
    assert [body.split()[2] for body in bodies(flyrec("report", path).stdout)] == expected


def test_names_may_lie_outside_the_fields_and_missing_fields_end_the_form(flyrec, path):
    trace = trace_of_kernel()
    wakeup = trace.add_format("sched", "sched_wakeup",
                              ["__data_loc char[] comm", *WAKEUP_FIELDS[1:]], '"x"')
    odd = trace.add_format("sched", "sched_switch", ["int who"], '"who=%d", REC->who')
    write_in_order(trace, [wakeup(comm="a name of more than 16 bytes", pid=3), odd(who=4)], path)
    assert bodies(flyrec("report", path).stdout) == [
        "a name of more than 16 bytes:3 [0] CPU:000", "who=4"]


@pytest.mark.parametrize("flags, expected", [
    ([], ["sh:9 [1] CPU:002", "vcpu 3 rip 0xa0"]),
    (["-N"], ["pid=9", "its own format"]),
    (["-L"], ["pid=9", "its own format"]),
    (["-n", "sched_wakeup"], ["pid=9", "vcpu 3 rip 0xa0"]),
    (["-n", "kvm_entry"], ["sh:9 [1] CPU:002", "its own format"]),
    (["-r", "kvm_entry"], ["sh:9 [1] CPU:002", "vcpu_id=3 rip=0xa0"]),
    (["-R"], ["comm=sh pid=9 prio=1 target_cpu=2", "vcpu_id=3 rip=0xa0"]),
])
def test_flags_choose_the_form(flyrec, path, flags, expected):
    trace = trace_of_kernel()
    wakeup = trace.add_format("sched", "sched_wakeup", WAKEUP_FIELDS, '"pid=%d", REC->pid')
    entry = plugin_format(trace, "kvm", "kvm_entry")
    write_in_order(trace, [wakeup(comm="sh", pid=9, prio=1, target_cpu=2),
                           entry(vcpu_id=3, rip=0xa0)], path)
    assert bodies(flyrec("report", *flags, path).stdout) == expected


@LAYOUTS
def test_other_events_go_to_libtraceevents_plugins(flyrec, stock, path, layout):
    trace = trace_of_kernel(**layout)
    made = {name: plugin_format(trace, system, name) for system, name in PLUGIN_EVENTS}
    write_in_order(trace, [
        made["kvm_exit"](exit_reason=12, guest_rip=0xabc, isa=1, info1=1, info2=2),
        made["kvm_emulate_insn"](rip=0x10, len=2, insn=b"\x0f\x05"),
        made["kvm_nested_vmexit"](rip=1, exit_code=0x78, isa=2),
        made["kvm_mmu_get_page"](gfn=5, role=0x1234, created=1),
        made["drv_bss_info_changed"](wiphy_name="phy0", vif_name="wlan0", vif_type=2, aid=9),
    ], path)
    ours = flyrec("report", path)
    assert bodies(ours.stdout)[:2] == ["reason HLT rip 0xabc info 1 2", "0:10: 0f 05"]
    assert "phy0 vif:wlan0(2)" in ours.stdout
    assert ours.stdout.replace(" ..... ", " ") == stock("report", path).stdout
    assert ours.stderr == ""


def test_plugins_survive_any_event(flyrec, path):
    """Enough events that several threads print, from two files that share the plugins."""
    chance = random.Random(1)
    trace = trace_of_kernel()
    formats = [plugin_format(trace, *name) for name in PLUGIN_EVENTS]
    events = [chance.choice(formats)()[:8] + chance.randbytes(chance.randrange(80))
              for _ in range(20000)]
    write_in_order(trace, events, path)
    result = flyrec("report", "-i", path, "-i", path)
    assert result.stdout.count(" <idle>-0 ") == 2 * len(events)
    assert result.stderr == ""


USER_PLUGIN = """
#include <event-parse.h>
#include <trace-seq.h>

static struct tep_plugin_option options[] = { { .name = "loud", .plugin_alias = "mine" }, { 0 } };

static int show(struct trace_seq *s, struct tep_record *record, struct tep_event *event, void *c)
{
    tep_print_func_field(s, options[0].set ? "AT %s " : "at %s ", event, "ip", record, 1);
    return 1;
}

int TEP_PLUGIN_LOADER(struct tep_handle *tep)
{
    tep_plugin_add_options("mine", options);
    return tep_register_event_handler(tep, -1, "test", "tick", show, 0) < 0;
}

void TEP_PLUGIN_UNLOADER(struct tep_handle *tep)
{
    tep_plugin_remove_options(options);
}
"""


def test_a_users_own_plugin(flyrec, tmp_path, path):
    folder = tmp_path / ".local/lib/traceevent/plugins"
    folder.mkdir(parents=True)
    (folder / "broken.so").write_text("not a library")
    flags = subprocess.check_output(["pkg-config", "--cflags", "libtraceevent"], text=True).split()
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", folder / "mine.so", "-xc", "-"],
                   input=USER_PLUGIN, text=True, check=True)
    trace = trace_of_kernel()
    tick = trace.add_format("test", "tick", ["unsigned long ip"], '"and the format"')
    write_in_order(trace, [tick(ip=0x1000)], path)

    def report(*flags, status=0):
        return flyrec("report", *flags, path, env={"HOME": str(tmp_path)}, status=status)

    assert bodies(report().stdout) == ["at first/0x0 and the format"]
    assert report().stderr == ""
    assert bodies(report("-L").stdout) == ["at first/0x0 and the format"]
    assert bodies(report("-N").stdout) == ["and the format"]
    assert bodies(report("-O", "mine:loud").stdout) == ["AT first/0x0 and the format"]
    assert bodies(report("-O", "loud=1").stdout) == ["AT first/0x0 and the format"]
    ignored = report("-O", "mine:quiet")
    assert ignored.stdout == report().stdout
    assert "no plugin has the option 'mine:quiet', so it is ignored" in ignored.stderr


def test_a_format_that_needs_the_kernel_prints_its_fields(flyrec, stock, path):
    trace = trace_of_kernel()
    event = trace.add_format(
        "test", "odd", ["int n", "unsigned long size", "void * p", "char tag[4]", "u16 pair[2]"],
        '"%s", only_in_the_kernel(REC->n)')
    write_in_order(trace, [event(n=-3, size=255, tag="ab", pair=[1, 0x203])], path)
    for program in flyrec, stock:
        assert bodies(program("report", path).stdout) == [
            "[FAILED TO PARSE] n=-3 size=0xff p=0x0 tag=ab pair=ARRAY[01, 00, 03, 02]"]


def assert_raw_is_as_stock_prints_it(flyrec, stock, path):
    """Debian 12's does not yet put the address after a symbol."""
    ours = bodies(re.sub(r" \(0x[0-9a-f]+\)", "", flyrec("report", "-R", path).stdout))
    assert ours and ours == bodies(stock("report", "-R", path).stdout)


def test_raw_fields_keep_their_conversions(flyrec, stock, path):
    trace = trace_of_kernel()
    event = trace.add_format(
        "test", "raw", ["int mask", "void * ip", "const char * why", "int cpu", "int flags",
                        "u8 address[4]"],
        '"0x%08x %pS %s cpu=%03d %s %pI4", REC->mask, (void *)REC->ip, REC->why, REC->cpu, '
        '__print_flags(REC->flags, "|", { 1, "A" }), REC->address')
    write_in_order(trace, [event(mask=17, ip=0x1011, why=0x5000, cpu=2, flags=1,
                                 address=[127, 0, 0, 1])], path)
    assert flyrec("report", "-R", path).stdout.endswith(
        " raw:                   mask=0x00000011 ip=first+0x11 (0x1011) why=constant cpu=002 "
        "flags=1 address=ARRAY[7f, 00, 00, 01]\n")
    assert_raw_is_as_stock_prints_it(flyrec, stock, path)


@pytest.mark.parametrize("name", [
    "kinds/sched", "kinds/probes", "kinds/timerlat", "public/lisa-arm64-sched-load"])
def test_raw_recordings_are_as_stock_prints_them(flyrec, stock, shared, name):
    assert_raw_is_as_stock_prints_it(flyrec, stock, shared / "traces" / f"{name}.dat")


def test_raw_bprint_of_32_bits_is_as_stock_prints_it(flyrec, stock, shared, tmp_path):
    """A copy, since stock reads past the original's empty clock option, to a random effect."""
    flyrec("convert", "-i", shared / "traces/public/lisa-arm32-android-bprint-thermal.dat",
           "--file-version", 6, "-o", tmp_path / "copy.dat")
    assert_raw_is_as_stock_prints_it(flyrec, stock, tmp_path / "copy.dat")
