# SPDX-License-Identifier: MIT
"""--usdt, the names that --uprobe takes, and the spans that two probes make."""
import json
import re
import subprocess

import pytest

STATIC_PROBES = r"""
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) \
    volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(order); SEMAPHORE(step); SEMAPHORE(mixed); SEMAPHORE(stock);

/* Operands that compilers choose only sometimes. */
#define OPERANDS -4@4+stock(%%rip) -4@8(%0) -4@(%0,%0,4)
int stock[] = { 10, -20, 30 };

int main(int argc, char **argv)
{
    volatile long wide = -5000000000L * argc;
    volatile signed char narrow = -3;
    char text[] = "apple";

    *(volatile int *)stock = argc;
    printf("%d\n", shop_order_semaphore);
    if (shop_order_semaphore)
        DTRACE_PROBE4(shop, order, wide, narrow, (char *)text, 7);
    DTRACE_PROBE1(shop, step, -1);
    DTRACE_PROBE1(shop, step, wide);
    DTRACE_PROBE1(shop, step, wide + 1);
    DTRACE_PROBE1(shop, mixed, narrow);
    DTRACE_PROBE1(shop, mixed, wide);
    __asm__ volatile(STAP_PROBE_ASM(shop, stock, OPERANDS) : : "r"(stock) : "memory");
    return puts(text) < 0;
}
"""

CALLS = r"""
#include <csetjmp>
#include <cstdlib>
#include <string>
#include <unistd.h>

namespace shop {
struct Cart {
    int total(int n) const { return n + 1; }
    int total(const char *text) { return total(*text) + 1; }
    int total() { return 3; }
};
template <class T> struct Stack { std::string push(T) { return ""; } };
}
static jmp_buf escape;

/* Deeper than the 64 returns that the kernel awaits. Only the outermost call is slow. */
extern "C" void descend(int depth)
{
    if (depth < 70)
        descend(depth + 1);
    if (depth == 1)
        usleep(30000);
}
extern "C" int leave(int jumps) { if (jumps) longjmp(escape, 1); return 0; }

int main()
{
    descend(1);
    if (!setjmp(escape))
        leave(1);
    leave(0);
    shop::Cart().total("a");
    shop::Cart().total();
    shop::Stack<int>().push(5);
    shop::Stack<long>().push(6);
    free(malloc(4242));
}
"""


def build(machine, name, source, *command):
    subprocess.run([*command, "-o", machine.dir / name, "-"], input=source, text=True, check=True)


def texts(machine, name="trace"):
    return [f"{one.name} " + re.sub(r"^\(.*?\) ?", "", one.text) for one in machine.events(name)]


@pytest.mark.either_kernel
@pytest.mark.needs("x86")
def test_static_probes(machine, flyrec):
    build(machine, "shop", STATIC_PROBES, "gcc", "-O2", "-xc")
    result = machine.run(r"""
        record -F --usdt './shop:shop:order(arg1, arg2, item=arg3:string, arg4)' \
            --usdt './shop:shop:st*' --usdt shop:shop:mixed ./shop >semaphore
        ./shop >>semaphore
        refused --usdt ./shop:shop:ordr true
        refused --usdt './shop:shop:order(arg2:s64)' true""")
    assert machine.text("semaphore").split() == ["1", "apple", "0", "apple"]
    assert texts(machine) == [
        'order arg1=-5000000000 arg2=-3 item="apple" arg4=7',
        "step arg1=-1", "step arg1=-5000000000", "step arg1=-4999999999",
        "mixed arg1=-3", "mixed_2 arg1=-5000000000", "stock arg1=-20 arg2=30"]
    assert re.search(r"shop:stock is recorded without arg3 .* cannot fetch '-4@\(", result.stderr)
    assert "some are the event mixed_2" in result.stderr
    assert "did you mean order" in result.stdout and "only 8 bits" in result.stdout
    assert flyrec("list", "--usdt", machine.dir / "shop").stdout.splitlines() == [
        "shop:mixed(arg1:s64)", "shop:mixed(arg1:s8)",
        "shop:order(arg1:s64, arg2:s8, arg3:u64, arg4:s32)",
        "shop:step(arg1:s32)", "shop:step(arg1:s64)", "shop:stock(arg1:s32, arg2:s32, arg3:?)"]


@pytest.mark.either_kernel
@pytest.mark.needs("x86")
def test_names_and_spans(machine, flyrec):
    build(machine, "calls", CALLS, "g++", "-O0", "-xc++")
    sleep = machine.kernel.system_call("clock_nanosleep")
    result = machine.run(rf"""
        record -o names.dat -F --uprobe 'calls:shop::Cart::total(char const*)(arg2:string)' \
            --uretprobe 'calls:shop::Cart::total()' --uprobe 'calls:shop::Stack::push(arg3:s32)' \
            --uprobe 'libc:malloc(size=arg1:u64)' -f 'size == 4242' ./calls
        record -F --uprobe calls:shop::Cart::total --uretprobe 'calls:*::tot?l' \
            --uretprobe calls:descend --uprobe calls:descend --uprobe calls:leave \
            --uretprobe calls:leave -f 'ret != 77' --kprobe {sleep} --kretprobe {sleep} ./calls
        refused --uprobe 'libc:*' true
        refused --uprobe calls:total true""")
    assert texts(machine, "names") == [
        'shop__Cart__total arg2="a" function="shop::Cart::total(char const*)"',
        'shop__Cart__total__return ret=0x3 function="shop::Cart::total()"',
        *(f'{event.name} arg3={n} function="shop::Stack<{kind}>::push[abi:cxx11]({kind})"'
          for event, n, kind in zip(machine.events("names")[2:], (5, 6), ("int", "long"))),
        "malloc size=4242"]
    assert "more than 256 matches" in result.stdout and "as in shop::Cart::total" in result.stdout

    trace = machine.dir / "trace.dat"
    ours = flyrec("report", "-i", trace).stdout
    assert all(event.text in ours for event in machine.events() if "function=" in event.text)
    assert flyrec("report", "-I", "-S", "-i", trace).stdout == ours
    summary = json.loads(flyrec("summary", "--json", "-i", trace).stdout)
    spans = {row["name"]: row for row in summary["spans"]}
    assert "7 probed calls are left out" in str(summary["notes"])
    assert {name: row["count"] for name, row in spans.items()} == {
        "descend": 64, "leave": 1, sleep: 1, "shop::Cart::total()": 1,
        "shop::Cart::total(char const*)": 1, "shop::Cart::total(int) const": 1}
    assert spans["descend"]["max"] == spans["descend"]["total"] > spans[sleep]["max"] > 3e7
    stacks = [line.rsplit(" ", 1)[0] for line in
              flyrec("export", "--format", "folded", "-i", trace).stdout.splitlines()]
    assert {f"calls;descend;{sleep}", "calls;leave",
            "calls;shop::Cart::total(char const*);shop::Cart::total(int) const"} <= set(stacks)
    assert sleep in flyrec("explain", "-i", trace, "--span", "descend").stdout
