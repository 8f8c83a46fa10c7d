# SPDX-License-Identifier: MIT
"""The stacks and names of --sample, on programs that the tests build and sample in user space."""
import os
import platform
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.programs import Program

# SPIN uses 40 ms of CPU, however busy the machine is.
SPIN = """
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, noclone))
#define SPIN for (clock_t end = clock() + 40000; clock() < end;) \\
    for (volatile int i = 0; i < 300000; i++)
static volatile int after;
"""
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="has x86-64 code")


@pytest.fixture
def build(tmp_path):
    def run(name, source, *flags, language="c"):
        Program("g++" if language == "c++" else "gcc")(
            "-O2", "-o", name, "-x", language, "-", *flags, input=(SPIN + source).encode(),
            cwd=tmp_path)
    return run


@pytest.fixture
def sample(flyrec, tmp_path, namespaces):
    """Records a command, and gives each sample's user chain."""
    def run(*command):
        Program("unshare")("-m", flyrec.path, "record", "--private", "-F", "-c",
                           "--sample", "499", *command, cwd=tmp_path)
        return re.findall(r"(?m) user=\[(.*)\]$", flyrec("report", cwd=tmp_path).stdout)
    return run


def check(chains, leaf, pattern):
    """There are samples in the function @leaf, and all have the callers in @pattern."""
    found = {chain for chain in chains if chain.startswith(f"{leaf} < ")}
    assert found, set(chains)
    assert all(re.fullmatch(f"{re.escape(leaf)} < {pattern}", chain) for chain in found), found


def test_stacks_are_whole_without_frame_pointers(build, sample):
    build("app", """
        #include <thread>
        namespace shop { template <class T> struct Cart { KEEP void total() { SPIN; } }; }
        KEEP int compare(const void *, const void *) { SPIN; return 0; }
        KEEP void handler(int) { SPIN; }
        KEEP void worker() { SPIN; }
        KEEP void bottom() { SPIN; }
        KEEP void recurse(int n) { n ? recurse(n - 1) : bottom(); after = 0; }
        KEEP void aligned(int n) {
            alignas(64) volatile char a[64], b[n];
            a[0] = b[0] = 0;
            shop::Cart<int>().total();
            after = a[0] + b[0];
        }
        KEEP void tell_time() {
            timespec now;
            for (clock_t end = clock() + 80000; clock() < end;)
                for (int i = 0; i < 9999; i++) clock_gettime(CLOCK_MONOTONIC, &now);
        }
        int main(int argc, char **) {
            int pair[2] = {};
            qsort(pair, 2, sizeof(int), compare);
            signal(SIGUSR1, handler);
            raise(SIGUSR1);
            std::thread(worker).join();
            recurse(200);
            aligned(argc);
            tell_time();
            return after;
        }""", language="c++")
    chains = sample("./app")
    start = r"main < \S+ < __libc_start_main < _start"
    check(chains, "compare", f".*qsort(_r)? < {start}")
    check(chains, "handler", f".*(raise|gsignal) < {start}")
    check(chains, "worker", r"[^\[]* < \S+")
    check(chains, "bottom", f"(recurse < ){{201}}{start}")
    check(chains, "shop::Cart<int>::total", f"aligned < {start}")
    in_vdso = [chain for chain in chains if "clock_gettime < tell_time" in chain]
    assert in_vdso and all(re.search(f"tell_time < {start}$", chain) for chain in in_vdso)


@pytest.mark.parametrize("flag, callers", [
    ("-fomit-frame-pointer", r"\[cut\]"),
    ("-fno-omit-frame-pointer", r"outer < main < \S+ < \[cut\]")])
def test_a_stack_that_is_cut_says_so(build, sample, flag, callers):
    build("app", """
        KEEP void leaf(void) { SPIN; }
        KEEP void large(void) { volatile char a[99999]; a[0] = 0; leaf(); after = a[0]; }
        KEEP void outer(void) { large(); after = 0; }
        KEEP void bottom(void) { SPIN; }
        KEEP void recurse(int n) { n ? recurse(n - 1) : bottom(); after = 0; }
        int main(void) { outer(); recurse(900); return after; }""", flag)
    chains = sample("./app")
    check(chains, "leaf", f"large < {callers}")
    check(chains, "bottom", r"(recurse < ){190,}\[cut\]")


@x86_only
def test_a_32_bit_program_is_unwound(sample, tmp_path):
    Program("gcc")("-O2", "-m32", "-static", "-nostdlib", "-o", "app", "-x", "c", "-", input=b"""
        __attribute__((noinline)) void leaf(void) { for (volatile int i = 0; i < 200000000; i++); }
        __attribute__((noinline)) int outer(void) { volatile int a = 0; leaf(); return a; }
        asm(".text; .globl _start; .type _start, @function; _start: .cfi_startproc;"
            ".cfi_undefined eip; call outer; mov %eax, %ebx; mov $1, %eax; int $0x80;"
            ".cfi_endproc; .size _start, . - _start");""", cwd=tmp_path)
    if Program("sh")("-c", "./app", cwd=tmp_path, status=None).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    check(sample("./app"), "leaf", "outer < _start")


def test_names_of_stripped_programs(build, sample, tmp_path):
    for name in "linked", "summed", "packed", "stale":
        build(name, f"KEEP void in_{name}(void) {{ SPIN; }} int main(void) {{ in_{name}(); }}",
              *["-Wl,--build-id=none"] * (name == "summed"))
    Program("sh")("-ec", """
        for name in linked summed packed stale; do
            objcopy --only-keep-debug $name $name.debug; strip $name
        done
        for name in linked summed stale; do objcopy --add-gnu-debuglink=$name.debug $name; done
        mkdir .debug; mv summed.debug .debug; cp linked.debug stale.debug
        xz packed.debug; objcopy --add-section .gnu_debugdata=packed.debug.xz packed
        """, cwd=tmp_path)
    chains = sample("sh", "-c", "./linked; ./summed; ./packed; ./stale")
    for name in "linked", "summed", "packed":
        check(chains, f"in_{name}", "main < .* < _start")
    assert not any("in_linked" in chain and "stale" in chain for chain in chains)
    # Its three functions, and at most its PLT.
    unnamed = set(re.findall(r"stale\+0x\w+", " ".join(chains)))
    assert 3 <= len(unnamed) <= 4


def test_a_program_that_is_overwritten_never_has_the_others_names(build, sample, flyrec, tmp_path):
    for name in "old", "new":
        build(name, f"KEEP void in_{name}(void) {{ SPIN; }} int main(void) {{ in_{name}(); }}")
    sample("sh", "-c", "cp old prog; ./prog; cp new prog; ./prog")
    rows = re.findall(r"prog-(\d+) .* user=\[(.*)", flyrec("report", cwd=tmp_path).stdout)
    names = {(pid == rows[0][0], name) for pid, chain in rows
             for name in re.findall(r"in_(old|new)\b", chain)}
    assert names - {(True, "old")} == {(False, "new")}


@x86_only
def test_jit_code_is_named_by_its_latest_entry(build, sample, tmp_path):
    build("app", r"""
        #include <sys/mman.h>
        KEEP void leaf(void) { SPIN; }
        KEEP void other_leaf(void) { SPIN; after = 0; }
        int main(void) {
            char path[64], *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            /* With a frame pointer, and as Python's trampolines are, without. */
            memcpy(code, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
            memcpy(code + 16, "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3", 11);
            sprintf(path, "/tmp/perf-%d.map", getpid());
            symlink(path, "map");
            FILE *map = fopen(path, "w");
            fprintf(map, "%lx 8 earlier\nnonsense\n%p 0x8 JS:a < b\e\n", (long)code, code);
            fflush(map);
            ((void (*)(void *))code)(leaf);
            fprintf(map, "%lx b py::f:a.py\n", (long)code + 16);
            fflush(map);
            ((void (*)(void *))(code + 16))(other_leaf);
            return after;
        }""")
    chains = sample("./app")
    (tmp_path / "map").resolve().unlink()
    check(chains, "leaf", "JS:a <b_ < main < .* < _start")
    check(chains, "other_leaf", "py::f:a.py < main < .* < _start")


@x86_only
def test_a_jit_map_that_is_written_at_exit_names_earlier_samples(build, sample, flyrec, tmp_path):
    build("app", r"""
        #include <sys/mman.h>
        KEEP void leaf(void) { SPIN; SPIN; SPIN; }
        int main(void) {
            char path[64], *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
            ((void (*)(void *))code)(leaf);
            sprintf(path, "/tmp/perf-%d.map", getpid());
            symlink(path, "map");
            fprintf(fopen(path, "w"), "0x%016lx 0x8 void Shop.run()\n", (long)code);
        }""")
    sample("./app")
    (tmp_path / "map").resolve().unlink()
    folded = flyrec("export", "--format", "folded", cwd=tmp_path).stdout
    assert set(re.findall(r";main;([^;\n]*);leaf", folded)) == {"void Shop.run()"}


@x86_only
@pytest.mark.parametrize("flags", [
    [], ["-DTAKE_ADDRESS"], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-static"]],
    ids=[".plt", ".plt.got", ".plt.sec", "static"])
def test_stubs_of_the_plt_are_named_and_unwound(build, sample, flags):
    """The stub is made to jump to itself, since one instruction is seldom sampled."""
    build("app", r"""
        #include <sys/time.h>
        void leave(int signal) { _exit(0); }
        int main(void) {
            char *stub, *jump;
        #ifdef TAKE_ADDRESS
            void *volatile address = strspn;
        #endif
            asm("lea strspn@PLT(%%rip), %0" : "=r"(stub));
            for (jump = stub; *jump != '\xff';) jump++;
            signal(SIGPROF, leave);
            setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 60000 }, NULL);
            *(char *volatile *)(jump + 6 + *(int *)(jump + 2)) = stub;
            after = strspn("a", "b");
        }""", "-fno-builtin", "-Wl,-z,norelro", *flags)
    check(sample("./app"), "strspn@plt", "main < .* < _start")


@pytest.mark.parametrize("flag", ["-gz=none", "-gz=zlib"])
def test_debug_frame_stands_in_for_eh_frame(build, sample, flag):
    build("app", """
        KEEP void leaf(void) { SPIN; }
        KEEP void outer(void) { leaf(); after = 0; }
        int main(void) { outer(); return after; }""" + "".join(
            f"KEEP void filler{n}(void) {{ leaf(); after = {n}; }}" for n in range(30)),
          "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", flag)
    check(sample("./app"), "leaf", "outer < main < .* < _start")


@pytest.mark.skipif(not shutil.which("go"), reason="no go")
def test_a_go_function_with_no_frame_keeps_its_caller(sample, tmp_path):
    (tmp_path / "app.go").write_text("""package main
//go:noinline
func leaf(n int) (sum int) { for i := 0; i < n; i++ { sum += i * i }; return }
//go:noinline
func outer() int { return leaf(200000000) + 1 }
func main() { println(outer()) }
""")
    Program("go")("build", "app.go", cwd=tmp_path,
                  env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    check(sample("./app"), "main.leaf",
          r"main.outer < main.main < runtime.main < runtime.goexit\S*")


@x86_only
@pytest.mark.parametrize("rules", [
    ".cfi_escape 0x07, 0x80, 0x80, 0x80, 0x10",
    ".cfi_escape 0x07, 0xff, 0x01; .rept 130000; .cfi_escape 0x0a; .endr"],
    ids=["a vast register", "many states"])
def test_hostile_unwind_rules_take_little_memory(build, fast_flyrec, tmp_path, namespaces, rules):
    """Each would make libdw allocate 512 MiB."""
    build("app", f"""
        KEEP void hostile(void) {{ asm("{rules}"); SPIN; }}
        KEEP void sound(void) {{ SPIN; after = 0; }}
        int main(void) {{ hostile(); sound(); return after; }}""")
    Program("time")("-f", "%M", "-o", "peak", "unshare", "-m", fast_flyrec.path, "record",
                    "--private", "-F", "-c", "--sample", "499", "./app", cwd=tmp_path)
    assert int((tmp_path / "peak").read_text()) < 300 * 1024
    chains = re.findall(r"(?m) user=\[(.*)\]$", fast_flyrec("report", cwd=tmp_path).stdout)
    assert any(chain.startswith("hostile") for chain in chains)
    check(chains, "sound", "main < .* < _start")


@pytest.mark.skipif(not shutil.which("node"), reason="no node")
def test_functions_of_node_are_named(sample, tmp_path):
    chains = sample("node", "--perf-basic-prof", "-e", """
        require("fs").symlinkSync(`/tmp/perf-${process.pid}.map`, "map");
        function busyLoop() { let sum = 0; for (let i = 0; i < 1e6; i++) sum ^= i; return sum; }
        for (let i = 0; i < 300; i++) busyLoop();""")
    (tmp_path / "map").resolve().unlink()
    assert any(re.match(r"\w+:\W?busyLoop .* < node::Start", chain) for chain in chains)


def test_the_thread_that_unwinds_is_urgent_only_while_late(fast_flyrec, tmp_path, namespaces):
    if Program("nice")("-n", "-20", "nice").stdout != "-20\n" or os.nice(0):
        pytest.skip("flyrec would not raise its priority here")

    def await_nice(wanted, meanwhile=lambda: time.sleep(0.01)):
        deadline = time.monotonic() + 60
        while not any(re.match(rf"\d+ \(flyrec-samples\) (\S+ ){{16}}{wanted} ", path.read_text())
                      for path in Path(f"/proc/{recorder.pid}/task").glob("*/stat")):
            assert time.monotonic() < deadline
            meanwhile()

    def delay():
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.02)

    with subprocess.Popen(["unshare", "-m", fast_flyrec.path, "record", "-q", "--private", "-F",
                           "-c", "--sample", "99", "cat"], stdin=subprocess.PIPE,
                          cwd=tmp_path) as recorder:
        await_nice(0)
        await_nice(-20, delay)
        await_nice(0)
    assert recorder.returncode == 0
