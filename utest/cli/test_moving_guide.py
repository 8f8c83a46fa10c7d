# SPDX-License-Identifier: MIT
"""The table in trace-cmd.md, held against flyrec's parser and against trace-cmd 3.4."""
import re
from collections import namedtuple

import pytest

from harness.programs import BUILD, ROOT, Program

Row = namedtuple("Row", "same differs missing")
FLAG = r"--?[A-Za-z][\w-]*"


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


@pytest.mark.parametrize("command", TABLE)
def test_the_row_is_true(flyrec, command):
    row = TABLE[command]
    if not row:
        assert f"does not have trace-cmd's '{command}'" in flyrec(command, status=2).stderr
        return
    assert not row.same & row.missing
    claimed = dict.fromkeys(row.same, "taken") | dict.fromkeys(row.missing, "refused")
    assert {flag: treatment(command, flag) for flag in claimed} == claimed
