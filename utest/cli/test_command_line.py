# SPDX-License-Identifier: MIT
"""The option tables: parsing, --help, and their agreement with the man pages."""
import re

import pytest

from harness.programs import BUILD, ROOT, Program

COMMANDS = re.findall(r"^  ([a-z-]+)  ", Program(BUILD / "flyrec")("--help").stdout, re.M)


def manual(name):
    text = (ROOT / "Documentation" / name).read_text()
    return re.sub(r"^include::(.*)\[\]$", lambda found: manual(found[1]), text, flags=re.M)


def test_the_commands_are_listed():
    assert {"record", "report"} <= set(COMMANDS)
    for command in COMMANDS:
        assert f"flyrec-{command}(1)" in manual("flyrec.1.txt")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_exactly_the_options(flyrec, command):
    heads = re.findall(r"^  (-\S+(?: -\S+)?)", flyrec(command, "--help").stdout, re.M)
    in_help = {name for head in heads for name in re.findall(r"--?\w[\w-]*", head)}
    terms = re.findall(r"^\*-.*::$", manual(f"flyrec-{command}.1.txt"), re.M)
    in_manual = {name for term in terms for name in re.findall(r"\*(--?\w[\w-]*)", term)}
    assert "--help" in in_help
    assert in_help - {"-h", "--help"} == in_manual - {"-h", "--help"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_terminal(flyrec, command):
    text = flyrec("help", command).stdout
    assert text == flyrec(command, "-h").stdout
    assert [line for line in text.splitlines() if len(line) > 100] == []


@pytest.mark.parametrize("args, words", [
    (["reprot"], "unknown command 'reprot'; did you mean report"),
    (["setup-guest"], "does not have trace-cmd's 'setup-guest'"),
    (["report", "--form", "1"], "unknown option --form; did you mean --from?"),
    (["report", "-Z"], "unknown option -Z; see 'flyrec report --help'"),
    (["report", "-i"], "-i: needs a value, FILE"),
    (["report", "-i", ""], "-i: the value is empty"),
    (["report", "--stat=1"], "--stat: takes no value"),
    (["report", "--cpu", "a"], "--cpu: 'a' is not a whole number; write a CPU list like 0,2-4"),
    (["report", "--verbose=loud"], "--verbose: 'loud' is not a level"),
    (["\033[2J"], r"unknown command '\x1b[2J'"),
])
def test_mistakes_are_named(flyrec, args, words):
    result = flyrec(*args, status=2)
    assert words in result.stderr
    assert result.stdout == ""


def test_no_command_shows_the_usage(flyrec):
    assert "usage: flyrec COMMAND" in flyrec(status=2).stderr


def test_version(flyrec):
    assert re.fullmatch(r"flyrec \d+\.\d+\.\d+\n", flyrec("--version").stdout)
    assert flyrec("version").stdout == flyrec("--version").stdout
