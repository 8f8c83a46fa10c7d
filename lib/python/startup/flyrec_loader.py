# SPDX-License-Identifier: MIT
"""Loads the hook for this interpreter. If none is installed, it builds one into the user's cache.

It runs inside the recorded program, so it imports only what Python has loaded already.
sitecustomize imports it. Where that does not run, the preloaded library runs it as a script,
and so does a process that flyrec attaches to.
"""
import _imp
import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

FOLDER = os.path.dirname(__file__)
OTHERS_MAY_WRITE = 0o022
STICKY = 0o1000


def is_safe(path: str, is_ancestor: bool = False) -> bool:
    """Whether no other user can change what @path holds. It has no symbolic link in it."""
    status, parent = os.lstat(path), os.path.dirname(path)
    if status.st_uid != os.geteuid() and (status.st_uid or not is_ancestor):
        return False
    if status.st_mode & OTHERS_MAY_WRITE and not (is_ancestor and status.st_mode & STICKY):
        return False
    return parent == path or is_safe(parent, is_ancestor=True)


def make_private(folder: str) -> bool:
    """Makes nothing in another user's home, which is where HOME may point under sudo."""
    parent = os.path.dirname(folder)
    try:
        if is_safe(parent, is_ancestor=True) if os.path.lexists(parent) else make_private(parent):
            os.makedirs(folder, 0o700, exist_ok=True)
            return is_safe(folder) and os.access(folder, os.W_OK)
    except OSError:
        pass
    return False


def find_cache() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("HOME", "~") + "/.cache"
    places = [(home, "flyrec"), (os.environ.get("TMPDIR") or "/tmp", f"flyrec-{os.geteuid()}")]
    folders = [os.path.join(os.path.realpath(parent), name) for parent, name in places
               if os.path.isabs(parent) and os.path.isdir(os.path.dirname(parent.rstrip("/")))]
    for folder in folders:
        if make_private(folder):
            return folder
    raise ImportError(f"there is no folder to cache it in that only this user can write to (tried "
                      f"{', '.join(folders)}); name one in XDG_CACHE_HOME")


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def stamp_of(sources: str) -> str:
    """The text that a hook has in it if it was built from @sources. An upgrade keeps no times."""
    paths = sorted(f"{folder}/{name}" for folder in ("annotate", "python/native")
                   for name in os.listdir(f"{sources}/{folder}") if name.endswith((".c", ".h")))
    parts = [read(f"{sources}/{path}") for path in (*paths, "include/flyrec/annotate.h")]
    return "sources-" + _imp.source_hash(0, b"\0".join(parts)).hex()


def fingerprint(stamp: str) -> str:
    """Of all that a cached hook is made from."""
    return _imp.source_hash(0, os.fsencode(stamp + sys.version + sys.base_prefix)
                            + read(f"{FOLDER}/build_hook.py")).hex()


def find_interpreter() -> str:
    """In a program that embeds Python, sys.executable may be that program."""
    if os.path.basename(sys.executable or "").startswith("python"):
        return sys.executable
    return "%s/bin/python%d.%d%s" % (sys.base_exec_prefix, *sys.version_info[:2], sys.abiflags)


def build(hook: str) -> None:
    """In a process of its own, which is not recorded."""
    if os.isatty(2) and __name__ != "flyrec.attach":
        os.write(2, b"flyrec: building the hook for Python %d.%d, once\n" % sys.version_info[:2])
    command = [find_interpreter(), "-I", "-S", f"{FOLDER}/build_hook.py", hook]
    # With flyrec's own variables gone too, it would be reported as a Python that was missed.
    environment = {"FLYREC_PYTHON": "", "FLYREC_RECORDER": "",
                   **{name: value for name, value in os.environ.items()
                      if not name.startswith(("FLYREC_", "PYTHON", "LD_PRELOAD"))}}
    reader, writer = os.pipe()
    with open(reader, "rb") as output:
        try:
            child = os.posix_spawn(command[0], command, environment, file_actions=[
                (os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, writer, 2)])
        finally:
            os.close(writer)
        said = os.fsdecode(output.read()).strip()
    try:
        os.waitpid(child, 0)
    except ChildProcessError:
        pass  # The program ignores SIGCHLD, or has reaped the child itself.
    if not os.path.exists(hook):
        raise ImportError(said)


def load_file(path: str) -> "ModuleType":
    machinery = sys.modules["_frozen_importlib_external"]
    spec = machinery.spec_from_file_location("_flyrec", path)
    module: ModuleType = spec.loader.create_module(spec)
    spec.loader.exec_module(module)
    return sys.modules.setdefault("_flyrec", module)


class NeedsBuild(Exception):
    pass


def find_hooks() -> "list[str]":
    """The one in FOLDER, and the package's."""
    finder = sys.modules["_frozen_importlib_external"].PathFinder
    spec = finder.find_spec("_flyrec", [entry for entry in sys.path if entry != FOLDER])
    paths = f"{FOLDER}/_flyrec{_imp.extension_suffixes()[0]}", spec and spec.origin
    return [path for path in paths if path and os.path.exists(path)]


def load_cached(stamp: str, may_build: bool) -> "ModuleType":
    cached = f"{find_cache()}/_flyrec.{fingerprint(stamp)}{_imp.extension_suffixes()[0]}"
    if not os.path.lexists(cached):
        if not may_build:
            raise NeedsBuild
        build(cached)
    if not is_safe(cached):
        raise ImportError(f"another user could have written {cached}; remove it")
    return load_file(cached)


def load(may_build: bool = True) -> "ModuleType":
    """The hook in FOLDER, the package's or the cache's: the first that is of FOLDER's sources."""
    sys.audit("flyrec.load")  # tells the preloaded library that it has nothing to do
    if "_flyrec" in sys.modules:
        return sys.modules["_flyrec"]
    stamp, hooks = stamp_of(f"{FOLDER}/src"), find_hooks()
    for hook in hooks:
        if stamp.encode() in read(hook):
            return load_file(hook)
    try:
        return load_cached(stamp, may_build)
    except ImportError as failure:
        if hooks:
            raise ImportError(f"{hooks[0]} is of another version of flyrec, and building a "
                              f"new one failed: {failure}") from None
        raise


def load_or_explain() -> "ModuleType | None":
    try:
        return load() if "FLYREC_PYTHON" in os.environ else None
    except (ImportError, OSError) as failure:
        # Python refuses to load the hook into one that is isolated.
        what = ("a subinterpreter" if "subinterpreter" in str(failure)
                else "Python %d.%d" % sys.version_info[:2])
        print(f"flyrec: there is no hook for {what}, so its calls are not recorded: {failure}",
              file=sys.stderr)
        return None


def parse(text: str) -> "tuple[int, int, int, bytes, bytes]":
    """Gives the arguments of _flyrec.start()."""
    settings = dict(word.split("=", 1) for word in text.split())
    return (int(settings["trace"]), int(settings["c_calls"]), int(settings["depth"]),
            os.fsencode(settings["include"]), os.fsencode(settings["exclude"]))


def answer(script: bytes, text: str) -> None:
    """See python-attach.c. The script is gone once the recording has ended."""
    try:
        with open(os.open(script, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
            file.write(" ".join(text.split()).encode(errors="replace"))
    except OSError:
        pass


def attach(script: bytes, recording: int, settings: str, in_own_thread: bool = False) -> None:
    """For the @script that `flyrec record --python -P` has a running interpreter execute."""
    was_imported = "_flyrec" in sys.modules
    try:
        load(may_build=in_own_thread).attach(script, recording, *parse(settings))
        answer(script, "=")
    except NeedsBuild:
        # This thread is the program's, and must not wait for a compiler.
        answer(script, "+")
        _thread.start_new_thread(attach, (script, recording, settings, True))
    except Exception as failure:
        answer(script, f"!{failure}")
    finally:
        if not was_imported:
            sys.modules.pop("_flyrec", None)


if __name__ == "flyrec.preload":
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    sys.path_importer_cache.pop(FOLDER, None)
    native = load_or_explain()
    if native:
        native.start(*parse(os.environ["FLYREC_PYTHON"]))
