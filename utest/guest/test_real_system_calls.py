# SPDX-License-Identifier: MIT
"""The names and the pairing of real system calls: 32-bit tasks, execs, and -M."""
import json
import subprocess

import pytest

# It passes no address, so its arguments do not show that it is a 32-bit program. With an argument
# of its own, it calls getpid for ever.
PROGRAM_32 = """
    .globl _start
_start:
    mov $20, %eax; int $0x80        # getpid, which is writev on x86-64
    cmpl $1, (%esp); jne _start
    mov $2, %eax; int $0x80         # fork
    mov $64, %eax; int $0x80        # getppid
    mov $7, %eax; mov $-1, %ebx; int $0x80  # waitpid
    mov $1, %eax; xor %ebx, %ebx; int $0x80
"""
PROGRAM = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
extern char **environ;
static void *run(void *unused) { execl("p64", "p64", "fexecve", NULL); return unused; }
static void move(int cpu) {
    cpu_set_t set; CPU_ZERO(&set); CPU_SET(cpu, &set); sched_setaffinity(0, sizeof(set), &set);
}
int main(int argc, char **argv) {
    pthread_t thread;
    switch (*argv[1]) {
    case 't': pthread_create(&thread, NULL, run, NULL); pause();
    case 'f': fexecve(open("p64", O_RDONLY), (char *[]){ "p64", "stay", NULL }, environ);
    case 'm': move(0); move(1); usleep(300000); move(0);
    }
    for (int i = 0; i < 5; i++) { getppid(); usleep(1000); }
}
"""


def summarize(flyrec, guest, name):
    return json.loads(flyrec("summary", "--json", "--rows", "all", guest.dir / name).stdout)


def counts(flyrec, guest, name):
    return {row["name"]: row["count"]
            for row in summarize(flyrec, guest, name).get("syscalls", [])}


@pytest.mark.either_kernel
@pytest.mark.needs("x86")
def test_32_bit_tasks_execs_and_unrecorded_cpus(guest, flyrec):
    for name, source, flags in (("p32", PROGRAM_32, "-m32 -nostdlib -static -x assembler"),
                                ("p64", PROGRAM, "-pthread -x c")):
        subprocess.run(["cc", *flags.split(), "-", "-o", guest.dir / name], input=source,
                       text=True, check=True)
    guest.run("""
        record() { flyrec record -q -e raw_syscalls -o "$@"; }
        record family.dat -F -c ./p32
        ./p32 loop & until [[ $(readlink /proc/$!/exe) == */p32 ]]; do :; done
        record running.dat -P $! --one-shot -b 16
        kill $!
        record execs.dat -F -c ./p64 thread
        record moved.dat -M 1 -e sched -F ./p64 move
        record pinned.dat -M 1 -F taskset -c 0 ./p64 stay""")
    found = counts(flyrec, guest, "family.dat")
    found.pop("execve")
    assert {name: found.get(name) for name in ("getpid", "fork", "getppid", "waitpid")} == {
        "getpid": 1, "fork": 1, "getppid": 2, "waitpid": 2}
    assert set(counts(flyrec, guest, "running.dat")) == {"getpid"}
    found = counts(flyrec, guest, "execs.dat")
    assert (found["execve"], found["execveat"]) == (2, 1)
    summary = summarize(flyrec, guest, "moved.dat")
    assert all(row["max"] < 300e6 for row in summary["syscalls"] + summary.get("wakeups", [])
               if row["name"] in ("sched_setaffinity", "p64"))
    assert any("CPU that was not recorded" in note for note in summary["notes"])
    found = counts(flyrec, guest, "pinned.dat")
    assert (found["getppid"], found["clock_nanosleep"]) == (5, 5)
