# SPDX-License-Identifier: MIT
"""The help of flyrec through a link named trace-cmd, as that tool's completion reads it."""
import os
import re
import subprocess

import pytest

from harness.completion import trace_cmd_completion_script


@pytest.fixture
def complete(flyrec, newest_stock, tmp_path):
    (tmp_path / "trace-cmd").symlink_to(flyrec.path)

    def complete(line):
        return subprocess.check_output(
            ["bash", "-c", trace_cmd_completion_script(line)], text=True, cwd=tmp_path,
            env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}).split()
    return complete


def test_it_offers_exactly_the_commands(flyrec, complete):
    commands = re.findall(r"^  ([a-z-]+)  ", flyrec("--help").stdout, re.M)
    assert complete("trace-cmd ") == sorted(commands)


@pytest.mark.parametrize("command", ["record", "report", "extract", "show", "reset", "clear"])
def test_it_offers_exactly_the_options(flyrec, complete, command):
    heads = re.findall(r"^  (-\S+(?: -\S+)?)", flyrec(command, "--help").stdout, re.M)
    names = {name for head in heads for name in re.findall(r"--?\w[\w-]*", head)}
    assert complete(f"trace-cmd {command} -") == sorted(names)


def test_it_tells_the_options_of_list_from_those_that_follow_e(complete):
    assert {"-e", "-f", "-t", "--proto"} <= set(complete("trace-cmd list -"))
    assert {"-F", "-l", "-R"} <= set(complete("trace-cmd list -e sched -"))
    assert "-t" not in complete("trace-cmd list -e sched -")


def test_it_offers_the_values_that_list_prints(complete):
    assert complete("trace-cmd convert --compression ") == ["any", "none", "zlib", "zstd"]
    assert "parent" in complete("trace-cmd report -O ")
