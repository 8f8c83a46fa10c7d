# SPDX-License-Identifier: MIT
"""The bash completion, where it needs no kernel."""
import os
import shutil

from harness.completion import completion_script
from harness.programs import BUILD, ROOT, Program

OFFERS = {
    "flyrec re": "record report reset restart restore",
    "flyrec help spl": "split",
    "flyrec report --ts-": "--ts-check --ts-diff --ts-offset",
    "flyrec report --qu": "",
    "flyrec record --qu": "--quiet",
    "flyrec record --preset ": "cpu default io rt spans",
    "flyrec record --compression z": "zlib zstd",
    "flyrec record --compression=n": "none",
    "flyrec convert --file-version ": "6 7",
    "flyrec session s": "save start stop",
    "flyrec report -i sample.dat -F sched_process_e": "sched_process_exec sched_process_exit",
    "flyrec report sample.dat -r sched:sched_sw": "sched_swap_numa sched_switch",
    "flyrec report -i missing.dat -F sched": "",
    "flyrec record -e sched truncat": "truncate",
    "flyrec record -e my-script": "my-scriptlet.c",
    "flyrec record --sys p": "proc psi",
    "flyrec query --t": "--tables --to --ts-offset --ts2secs",
    "flyrec query -i sample.dat -F sched_wak": "sched_wake_idle_without_ipi sched_wakeup "
                                               "sched_wakeup_new sched_waking",
    "flyrec diff --by m": "max mean median",
    "flyrec diff sample.dat --only cpu_": "cpu_time",
    # Bash's own completion of file names takes over.
    "flyrec record -o ": "",
    "flyrec record -e sched ls --": "",
}


def complete(folder, *lines):
    path = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    result = Program("bash")("-uc", completion_script(*lines), cwd=folder, env=path)
    assert result.stderr == ""
    return dict(zip(lines, result.stdout.splitlines()))


def test_what_is_offered(tmp_path):
    shutil.copy(ROOT / "Documentation/sample.dat", tmp_path)
    (tmp_path / "my-scriptlet.c").touch()
    assert complete(tmp_path, *OFFERS) == OFFERS


def test_a_name_in_a_trace_stays_text(fast_flyrec, tmp_path):
    trace = tmp_path / "trace.dat"
    fast_flyrec("convert", "-i", ROOT / "Documentation/sample.dat", "-o", trace,
                "--compression", "none")
    trace.write_bytes(trace.read_bytes().replace(b"name: sched_switch", b"name: x$(>created)"))
    assert list(complete(tmp_path, "flyrec report -F x").values()) == [r"x\$\(\>created\)"]
    assert not (tmp_path / "created").exists()
