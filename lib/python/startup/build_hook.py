# SPDX-License-Identifier: MIT
"""build_hook.py [FILE]: builds flyrec's hook for the interpreter that runs it. Heeds CC and CFLAGS.

The hook goes beside this script, or to FILE in a cache unless that is there already.
"""
import fcntl
import os
import runpy
import shlex
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def build(hook: Path) -> int:
    sources = FOLDER / "src"
    headers = Path(sysconfig.get_path("include"))
    # Renamed into place, since a running program may have the old one mapped.
    draft = hook.with_suffix(f".{os.getpid()}")
    if not (headers / "Python.h").exists():
        sys.exit(f"build_hook: {headers} has no Python.h; install this Python's headers, "
                 "as with the package python3-dev")
    if not os.access(hook.parent, os.W_OK):
        sys.exit(f"build_hook: cannot write to {hook.parent}; run this as its owner, or install "
                 "the package flyrec with pip, which has the same hook")
    stamp = runpy.run_path(str(FOLDER / "flyrec_loader.py"))["stamp_of"](sources)
    command = [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-D_GNU_SOURCE=1",
               "-DNDEBUG", "-O2", "-g", "-pthread", "-fPIC", "-fno-plt", "-fvisibility=hidden",
               "-shared", *shlex.split(os.environ.get("CFLAGS", "")),
               f'-DSOURCE_STAMP="{stamp}"', f"-I{sources}", f"-I{sources}/include",
               "-isystem", str(headers), "-isystem", sysconfig.get_path("platinclude"),
               *map(str, sorted(sources.rglob("*.c"))), "-o", str(draft)]
    try:
        status = subprocess.run(command).returncode
    except FileNotFoundError:
        sys.exit(f"build_hook: there is no {command[0]}; install gcc, or name a compiler in CC")
    if not status:
        draft.replace(hook)
    return status


def main() -> int:
    if len(sys.argv) < 2:
        return build(FOLDER / f"_flyrec{sysconfig.get_config_var('EXT_SUFFIX')}")
    hook = Path(sys.argv[1])
    # Both are inherited from the recorded program. With SIGCHLD ignored, any build would pass.
    os.umask(0o077)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(hook.parent / "lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return 0 if hook.exists() else build(hook)


if __name__ == "__main__":
    sys.exit(main())
