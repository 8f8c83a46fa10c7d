# SPDX-License-Identifier: MIT
"""Sessions of a user who has no folder in /run/user. Each test has its own /run and /tmp."""
import os
import subprocess

import pytest

from harness.programs import Program

SCRIPT = """
    mount -t tmpfs tmpfs /run; mount -t tmpfs -o mode=1777 tmpfs /tmp
    cat >/tmp/flyrec; chmod 755 /tmp/flyrec; cd /tmp
    user() { setpriv --reuid=1234 --regid=1234 --clear-groups "$@"; }
    other() { setpriv --reuid=4321 --regid=4321 --clear-groups "$@"; }
    start="./flyrec record --sys mem --daemonize --session"

    other mkdir -m 777 flyrec-sessions-000000
    other mkdir flyrec-sessions-000001
    other ln -s one.session flyrec-sessions-000001/one.session
    user mkdir decoy; other ln -s decoy flyrec-sessions-000002
    user $start one -o one.dat
    user $start two -o two.dat
    echo "made:" $(stat -c %u:%a $(dirname flyrec-sessions-*/two.session))
    echo "folders:" $(find flyrec-sessions-* -maxdepth 0 -user 1234 | wc -l)
    other ./flyrec session stop one 2>&1 || echo refused

    mkdir -p /run/user/1234; chown 1234 /run/user/1234
    user $start one -o again.dat 2>&1 || echo refused
    user $start three -o three.dat
    echo "later:" $(ls /run/user/1234/flyrec)
    user ./flyrec session list
    ./flyrec session stop one
    other $start two -o other.out
    ./flyrec session stop two 2>&1 || true
    other ./flyrec session stop two
    user ./flyrec session stop two
    user ./flyrec session stop three
    echo "files:" *.dat
    echo "left:" $(find . /run -type s)
"""


def test_no_other_user_can_take_or_block_the_place(fast_flyrec):
    own = ("--mount", "--pid", "--kill-child", "--mount-proc")
    if os.geteuid() or subprocess.run(["unshare", *own, "true"]).returncode:
        pytest.skip("acting as other users in a namespace needs root")
    with open(fast_flyrec.path, "rb") as program:
        said = Program("unshare")(*own, "sh", "-ec", SCRIPT, stdin=program).stdout
    lines = [line for line in said.splitlines() if not line.startswith("Recording")]
    assert lines[:2] == ["made: 1234:700", "folders: 1"]
    assert lines[3] == lines[5] == "refused"
    assert "the session one exists already" in lines[4] and lines[6] == "later: three.session"
    assert {"one", "two", "three"} <= {line.split()[0] for line in lines[7:] if line}
    assert "the users 4321 and 1234 both have a session two" in said
    assert lines[-2:] == ["files: one.dat three.dat two.dat", "left:"]
