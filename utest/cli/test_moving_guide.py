# SPDX-License-Identifier: MIT
"""The table in trace-cmd.md, held against flyrec's parser and against trace-cmd 3.4."""
import gzip
import re
from collections import namedtuple

import pytest

from harness.programs import BUILD, ROOT, Program

Row = namedtuple("Row", "same differs missing")
FLAG = r"--?[A-Za-z][\w-]*"
# Their pages refer to that of record for their options.
LIKE_RECORD = {"start", "stream", "profile"}


def read_table():
    text = (ROOT / "Documentation/trace-cmd.md").read_text()
    rows = {}
    for names, *cells in re.findall(r"^\| (`.*?) \|(.*?)\|(.*)\|(.*?)\|$", text, re.M):
        same, differs, missing = (set(re.findall(f"`({FLAG})[` ]", cell)) for cell in cells)
        if "Those that `record` lacks" in cells[2]:
            missing |= rows["record"].missing
        if "Those of `record`" in cells[0]:
            same |= rows["record"].same - missing
        for name in re.findall(r"`([a-z-]+)`", names):
            rows[name] = None if "The whole command" in cells[2] else Row(same, differs, missing)
    return rows


TABLE = read_table()


def treatment(command, flag):
    """With --help, nothing runs. The first one is there to be taken for a value."""
    said = Program(BUILD / "flyrec")(command, flag, "--help", "--help", status=None).stderr
    if "unknown option" in said:
        return "unknown"
    return "refused" if "does not have this trace-cmd option" in said else "taken"


@pytest.fixture(scope="module")
def manual(newest_stock):
    """For each command that has a page, the flags that head its paragraphs."""
    flags = {}
    for page in (ROOT / "build/trace-cmd-sid/usr/share/man/man1").glob("trace-cmd-*.1.gz"):
        text = re.sub(r"\\f[BIRP]|\\&", "", gzip.decompress(page.read_bytes()).decode())
        heads = re.findall(r"^\.(?:PP|sp)\n(-.*)", text.replace(r"\-", "-"), re.M)
        flags[page.name[len("trace-cmd-"):-len(".1.gz")]] = {
            flag for head in heads
            for flag in re.findall(FLAG, re.match(f"(?:{FLAG}(?:, | \\| )?)*", head)[0])}
    assert {"-K", "--quiet", "--daemonize"} <= flags["record"]
    return flags


@pytest.mark.parametrize("command", TABLE)
def test_the_row_is_true(flyrec, command):
    row = TABLE[command]
    if not row:
        assert f"does not have trace-cmd's '{command}'" in flyrec(command, status=2).stderr
        return
    assert not row.same & row.missing
    claimed = dict.fromkeys(row.same, "taken") | dict.fromkeys(row.missing, "refused")
    assert {flag: treatment(command, flag) for flag in claimed} == claimed


def test_every_command_has_a_row(manual, newest_stock):
    in_usage = re.findall(r"^ +(\S+) - ", newest_stock("--help", status=None).stdout, re.M)
    assert set(manual) | set(in_usage) == set(TABLE)


@pytest.mark.parametrize("command", [name for name, row in TABLE.items() if row])
def test_every_flag_of_the_manual_is_in_its_column(manual, command):
    row = TABLE[command]
    flags = manual.get(command, set()) | (manual["record"] if command in LIKE_RECORD else set())
    columns = {"taken": row.same | row.differs, "refused": row.missing, "unknown": set()}
    found = {flag: treatment(command, flag) for flag in flags - {"-h", "--help"}}
    assert {flag: how for flag, how in found.items() if flag not in columns[how]} == {}


# What trace-cmd 3.4 hands to getopt_long(), which is more than its manual has.
LONG_OF_RECORD = """
    date func-stack nosplice nofifos profile stderr by-comm ts-offset max-graph-depth
    cmdlines-size no-filter debug notimeout quiet proc-map user module tsync-interval fork tsc2nsec
    poll name verbose compression file-version proxy temp subbuf-size daemonize"""
PARSED = {
    **dict.fromkeys(["record", "start", "set", "stream", "profile"],
                    ("aefFApcCdDGoOsrVvglnPNtbRBkKSiTmMHq", LONG_OF_RECORD)),
    "extract": ("afFpcoOsrglnPNtbBkiT", LONG_OF_RECORD),
    "clear": ("aB", "all"),
    "show": ("Bcfsp", "max_latency"),
    "listen": ("pVodlD", "port debug verbose"),
    "agent": ("pDNP", "port debug notimeout verbose"),
}


@pytest.mark.parametrize("command", PARSED)
def test_no_flag_that_trace_cmd_parses_is_unknown(command):
    letters, names = PARSED[command]
    flags = [f"-{letter}" for letter in letters] + [f"--{name}" for name in names.split()]
    assert [flag for flag in flags if treatment(command, flag) == "unknown"] == []
