# SPDX-License-Identifier: MIT
"""hist and mem, against trace-cmd 3.4's, side by side in one guest."""
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

from .common import FLYREC, ROOT, reach, run_in_guest

COUNT_RATIO = 15
COMMANDS = ["hist", "mem"]
PROGRAMS = {"trace-cmd": str(ROOT / "scripts/trace-cmd-3.4"), "flyrec": FLYREC}
SMALL_TRACE = str(ROOT / "utest/traces/counts/kmem.dat")


def time_in_guest(traces: list[Path], rounds: int, folder: Path) -> None:
    """A small file fills the guest's caches, and each trace is read from its memory."""
    script = ["set -e; out=$PWD; cd /var/tmp; TIMEFORMAT=%R"]
    script += [f"{shlex.join([program, 'hist', SMALL_TRACE])} &>/dev/null"
               for program in PROGRAMS.values()]
    for index, trace in enumerate(traces):
        script.append(f"cp {shlex.quote(str(trace.resolve()))} trace.dat")
        script += [f"{{ time {shlex.quote(program)} {command} -i trace.dat &>/dev/null; }} "
                   f'2>>"$out/{index}-{command}-{name}"'
                   for _ in range(rounds) for command in COMMANDS
                   for name, program in PROGRAMS.items()]
    # The emulator runs CPUs in turn, so a second would gain nothing.
    run_in_guest(script, folder, cpus=1)


def seconds(path: Path) -> float:
    return statistics.median(map(float, path.read_text().split()))


def bench_counts(traces: list[Path], rounds: int) -> bool:
    # Its first run fetches it, which a guest cannot do.
    subprocess.run([PROGRAMS["trace-cmd"], "report", "-h"], capture_output=True)
    met = True
    with tempfile.TemporaryDirectory() as folder:
        time_in_guest(traces, rounds, Path(folder))
        for index, trace in enumerate(traces):
            for command in COMMANDS:
                stock, ours = (seconds(Path(folder, f"{index}-{command}-{name}"))
                               for name in PROGRAMS)
                met &= reach(f"{command} {trace.name}: {stock:.1f} s against {ours:.2f} s",
                             stock / ours, COUNT_RATIO)
    return met
