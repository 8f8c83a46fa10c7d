"""BPF scriptlets on real kernels. Under emulation clang is slow, so most are compiled natively."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.programs import helper

ROOT = Path(__file__).parents[2]
ODD_WRITE = """#include <flyrec/scriptlet.h>
FLYREC_EVENT(odd_write, __u32 fd; __u64 bytes;);
SEC("tracepoint/syscalls/sys_enter_write")
int on_write(struct syscall_trace_enter *ctx)
{
    if (ctx->args[2] == 4242)
        flyrec_emit(odd_write, .fd = ctx->args[0], .bytes = ctx->args[2]);
    return 0;
}
"""
SEEKS = """#include <flyrec/scriptlet.h>
FLYREC_EVENT(seek, __s8 tiny; __s16 small; int fd; char text[3]; __u64 n;);
FLYREC_HISTOGRAM(offsets);
SEC("tracepoint/syscalls/sys_enter_lseek")
int on_seek(struct syscall_trace_enter *ctx)
{
    if ((int)ctx->args[0] == -1) {
        flyrec_emit(seek, -2, -3, ctx->args[0], "ab", ctx->args[1]);
        flyrec_observe(offsets, ctx->args[1]);
    }
    return 0;
}
"""
UNSAFE = """#include <flyrec/scriptlet.h>
FLYREC_COUNTER(calls);
SEC("raw_tracepoint/sys_enter") int unchecked(void *ctx) { return *(int *)flyrec_at(&calls, 0); }
"""
WRITE = "dd if=/dev/zero of=/dev/null bs=4242 status=none count="


@pytest.fixture
def build(machine):
    machine.guest.run("cat /sys/kernel/btf/vmlinux >btf")

    def build(name, text=None, flags=""):
        source = machine.dir / f"{name}.c"
        if text:
            source.write_text(text)
        else:
            shutil.copy(ROOT / "Documentation/scriptlets" / source.name, source)
        source.with_suffix(".o").write_bytes(subprocess.check_output(
            [ROOT / "build/helpers/compile-scriptlet", machine.dir / "btf", source,
             f"-Wall -Werror {flags}"]))
    return build


def texts(machine, event, name="trace"):
    return [each.text for each in machine.events(name) if each.name == event]


def test_a_c_file_is_compiled_and_its_events_fall_among_the_kernels(machine):
    (machine.dir / "it's \"odd\" $x.c").write_text(ODD_WRITE)
    machine.run(f"""flyrec record -e it*.c -e sys_enter_write -f 'count == 4242' \
        -e sys_exit_write -f 'ret == 4242' {WRITE}20""")
    assert texts(machine, "odd_write") == ["fd=1 bytes=4242"] * 20
    names = [event.name for event in machine.events()]
    assert names[2::3] == ["sys_exit_write"] * 20 and len(names) == 60
    assert helper("kshark-events")(machine.dir / "trace.dat").stdout.count("odd_write") == 20


def test_only_what_was_asked_for_is_recorded_and_losses_are_counted(machine, build):
    build("seeks", SEEKS)
    build("unsafe", UNSAFE)
    result = machine.run("""
        flyrec record -e seeks.o -C boot --session s --armed --daemonize
        count-calls 3; flyrec session start s; count-calls 7; flyrec session stop s
        flyrec record -e seeks.o -o alone.dat -F sh -c 'count-calls 3; exec count-calls 5'
        flyrec record -e seeks.o -o family.dat -F -c sh -c 'count-calls 3; exec count-calls 5'
        flyrec record -e seeks.o -o lossy.dat -b 8 --stderr \
            sh -c 'kill -STOP $PPID; count-calls 1000; kill -CONT $PPID'
        flyrec record -e unsafe.o -o refused.dat echo ACCEPTED || echo refused""")
    assert texts(machine, "seek") == [f"tiny=-2 small=-3 fd=-1 text=ab n={n}" for n in range(1, 8)]
    assert len(re.findall(r" count-calls-\d+ .* seek: ", machine.report())) == 7
    assert texts(machine, "bpf_histogram") == [
        f"offsets low={n} high={2 * n - 1} count={n}" for n in (1, 2, 4)]
    assert [len(texts(machine, "seek", name)) for name in ("alone", "family")] == [5, 8]
    assert re.search(r"offsets: 8 values\n +1 \.\. 1 +2 \|#+\n +2 \.\. 3 +4 \|#{40}\n",
                     result.stdout)
    dropped = re.findall(r"bpf: CPU \d+ lost (\d+) of", result.stderr)
    assert dropped and sum(map(int, dropped)) + len(texts(machine, "seek", "lossy")) == 1000
    assert re.search(r"verifier's log ends:\n(.*\n)*.*invalid mem access", result.stderr)
    assert result.stdout.endswith("refused\n")


def test_the_examples(machine, build):
    build("syscall-count")
    build("off-cpu")
    build("run-queue-latency", flags="-DSLOW_US=0")
    build("slow-block-io", flags="-DSLOW_US=0")
    machine.run("""
        flyrec record -e syscall-count.o -e off-cpu.o -e run-queue-latency.o -F \
            count-calls 5 50000
        flyrec record -e slow-block-io.o -o disk.dat \
            dd if=$disk of=/dev/null iflag=direct bs=12288 count=6 status=none""",
                before="modprobe loop; truncate -s 1M /var/tmp/disk\n"
                       "disk=$(losetup -f --show /var/tmp/disk)",
                after="losetup -d $disk; rm /var/tmp/disk")
    totals = dict(text.split("=") for text in texts(machine, "bpf_counter"))
    assert totals["syscall.8"] == "5"  # lseek
    assert int(totals.pop("syscalls")) == sum(map(int, totals.values()))
    sleeps = [int(re.fullmatch(r"comm=\S+ pid=\d+ us=(\d+)", text)[1])
              for text in texts(machine, "off_cpu")]
    assert sum(us >= 40000 for us in sleeps) >= 5
    waits = sum(int(text.split("count=")[1]) for text in texts(machine, "bpf_histogram")
                if text.startswith("run_queue_us"))
    assert waits == len(texts(machine, "long_wait")) >= 5
    requests = [text for text in texts(machine, "slow_io", "disk") if "bytes=12288" in text]
    assert [re.search(r"major=7 minor=\d+ sector=(\d+)", text)[1] for text in requests] == [
        str(24 * n) for n in range(6)]
