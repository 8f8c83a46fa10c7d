# SPDX-License-Identifier: MIT
"""The commands of the guides, as they are written there. They take minutes under emulation."""
import json
import os
import re

import pytest

from harness.programs import ROOT
from harness.recordings import SHELL_FUNCTIONS

pytestmark = [pytest.mark.kernels("6.1"), pytest.mark.skipif(
    not os.environ.get("FLYREC_TEST_GUIDES"), reason="slow; set FLYREC_TEST_GUIDES=1")]

# The board and the workstation are the guest itself, where pi is another name for root.
MACHINES = r"""
echo '127.0.0.1 localhost board workstation' >/run/hosts; mount --bind /run/hosts /etc/hosts
printf '%s:x:0:0::/run/home:/bin/sh\n' root pi >/run/passwd; grep ^sshd: /etc/passwd >>/run/passwd
mount --bind /run/passwd /etc/passwd
mkdir -p /run/sshd /run/home/.ssh /run/home/bin; PATH=$PATH:/run/home/bin
ln -sf $(command -v env) /run/home/bin/sudo; ln -sf $(command -v busybox) /run/home/bin/ping
ssh-keygen -qt ed25519 -N '' -f /run/home/.ssh/id_ed25519
echo 'StrictHostKeyChecking no' >/run/home/.ssh/config
/usr/sbin/sshd -D -f/dev/null -h /run/home/.ssh/id_ed25519 -oListenAddress=127.0.0.1 \
    -oAuthorizedKeysFile=.ssh/id_ed25519.pub -oStrictModes=no -oSetEnv=PATH=$PATH &
await "grep -q ':0016 0*:0000 0A' /proc/net/tcp"
"""


def blocks(guide, language):
    text = (ROOT / "Documentation" / guide).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def summary_of(flyrec, path):
    return json.loads(flyrec("summary", "--json", path).stdout)


def test_a_slow_python_service(guest, flyrec):
    for name, source in zip(("service.py", "tasks.py"), blocks("slow-python.md", "python")):
        (guest.dir / name).write_text(source)
    guest.run(f"PATH=/usr/bin:$PATH; export PYTHONPATH={ROOT}/lib/python:{ROOT}/build/python\n"
              + "".join(blocks("slow-python.md", "sh")), timeout=900)
    calls, slow, web = (summary_of(flyrec, guest.dir / f"{name}.dat")
                        for name in ("calls", "slow", "web-1"))
    # Under emulation, starting Python takes longer still.
    assert {row["name"]: row for row in calls["python"]}["__main__.load_settings"]["own"] > 400e6
    assert {row["name"]: row for row in slow["syscalls"]}["clock_nanosleep"]["total"] > 400e6
    assert calls["spans"][0]["count"] == 100 and web["spans"][0]["max"] > 200e6
    assert (guest.dir / "slow.pftrace").stat().st_size and (guest.dir / "web.html").exists()


def test_moving_from_trace_cmd(guest, stock):
    said = guest.run("export HOME=$PWD\n" + "".join(blocks("trace-cmd.md", "sh")), timeout=900)
    assert said.stdout.count("cpus=2") == 2 and "Wake-up latency" in said.stdout
    assert "sched_switch" in stock("report", guest.dir / "trace.dat").stdout


def test_a_remote_board(guest, flyrec):
    by_ssh, as_pi, both, agent, listener = blocks("remote.md", "sh")
    listen, record = listener.split("\n", 1)
    said = guest.run("\n".join([
        SHELL_FUNCTIONS, MACHINES, by_ssh, as_pi, both, agent,
        f"mkdir store; cd store; cp ../lab.key .; {listen.split('#')[0]} >log 2>&1 &",
        "await 'grep -q Listening log'", f"{record.split('#')[0]} >client 2>&1 & client=$!",
        "await 'grep -qi recording client'", "sh -c 'kill -SEGV $$' || true",
        "await 'ls *.dat'; kill -INT $client; wait $client"]), timeout=900)
    guest.stop()
    assert said.stdout.count("board: clock offset") == 4 and "net_dev_xmit" in said.stdout
    assert "sched_switch" in flyrec("report", guest.dir / "trace-board.dat").stdout
    assert "flyrec_trigger" in flyrec("report", *guest.dir.glob("store/*.dat")).stdout
