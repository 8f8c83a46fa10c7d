# SPDX-License-Identifier: MIT
"""The commands of the guide to profiling, as they are written there."""
import json
import subprocess

import pytest

from harness.profiles import profiling_guide
from harness.programs import Program

# The machine's own tracing is left alone.
PRIVATE = """flyrec() {
    if [ "$1" = record ]; then shift; set -- record --private "$@"; fi
    "$FLYREC" "$@"
}
"""


def test_the_guide_finds_the_slow_function(fast_flyrec, tmp_path):
    if subprocess.run(["unshare", "-m", "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("a mount namespace needs root")
    source, commands, _ = profiling_guide()
    (tmp_path / "words.cc").write_text(source)
    said = Program("unshare")("-m", "bash", "-ec", PRIVATE + commands, cwd=tmp_path,
                              env={"FLYREC": str(fast_flyrec.path)}).stdout
    assert "Hottest functions on the path" in said

    def ask(*args):
        return json.loads(fast_flyrec(*args, "--json", cwd=tmp_path).stdout)

    functions = ask("summary", "before.dat")["hot_functions"]
    shares = {row["name"].split("(")[0]: row["total_percent"] for row in functions}
    assert shares["main"] > 80 and shares["words::count_distinct"] > 80
    changes = ask("diff", "before.dat", "after.dat")["changes"]
    assert (functions[0]["name"], "better") in [(row["name"], row["verdict"]) for row in changes]
    assert all((tmp_path / f"words.{kind}").stat().st_size for kind in ("html", "pftrace", "pb.gz"))
