# SPDX-License-Identifier: MIT
"""`record -A` with flyrec's `agent`, with sources that need no privilege."""
import contextlib
import json
import os
import pwd
import random
import re
import select
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.applications import ANNOTATED, in_time_namespace
from harness.network import (CLOSE, CLOSE_RESP, CUT, TIME_SYNC, TRACE_PROXY, TRACE_REQ, TRACE_RESP,
                             Peer, run, strings, wait_for)
from test_listen_protocol import Recording

POLL = ("--sys", "mem", "--sys-interval", 10)
SYNC = r"clock offset ([-+][\d.]+) s, error at most ([\d.]+) (ns|us|ms)"
REQUEST, FAILURE = 12, 22


def times(program, path):
    report = program("report", "-t", path).stdout
    return [float(ts) for ts in re.findall(r" (\d+\.\d{9}): ", report)]


def sync_of(text):
    offset, bound, unit = re.search(SYNC, text).groups()
    return float(offset), float(bound) * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[unit]


def offset_to_mono(clock):
    """Of many readings, the one that was least interrupted."""
    return max(time.monotonic_ns() - time.clock_gettime_ns(clock) for _ in range(100)) / 1e9


def names(network):
    return sorted(path.name for path in network.home.iterdir())


def command_lines():
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            yield (path / "cmdline").read_bytes()


def test_machines_with_other_clocks_start_together_on_one_timeline(network, flyrec, stock):
    first = network.agent()
    # A time namespace shifts what the agent reads, but not its machine's events.
    second = network.agent(prefix=in_time_namespace(7000))
    # One machine is late, and the others must wait for it.
    second.signal_all(signal.SIGSTOP)
    client = network.start("-o", "a.b.dat", *POLL, "--duration", 0.2,
                           "-A", first.address, "-C", "tai", *POLL,
                           "-A", second.address, "--name", "board", "-C", "boot", *POLL, until=None)
    time.sleep(0.3)
    released = time.monotonic()
    second.signal_all(signal.SIGCONT)
    said, ended = client.wait(), time.monotonic()
    assert names(network) == ["a.b-127.0.0.1.dat", "a.b-board.dat", "a.b.dat"]
    assert released < times(flyrec, network.home / "a.b.dat")[0] < ended
    for name, clock in [("127.0.0.1", time.CLOCK_TAI), ("board", time.CLOCK_BOOTTIME)]:
        truth = offset_to_mono(clock)
        path = network.home / f"a.b-{name}.dat"
        line = re.search(f"{name}: (clock.*)", said)[1]
        offset, bound = sync_of(line)
        assert abs(offset - truth) <= bound + 1e-5 and bound < 0.01
        assert f"Time sync: {line}" in stock("report", "--stat", path).stdout
        for reader in flyrec, stock:
            assert released - bound < times(reader, path)[0] < ended
        trace_id = re.search(r"TRACEID.*\n(\w+)", stock("dump", "--options", path).stdout)[1]
        assert f"{name} [Guest name]\n{trace_id}" in stock(
            "dump", "--options", network.home / "a.b.dat").stdout


def test_the_time_of_day_and_no_sync(network, flyrec):
    agent = network.agent(prefix=in_time_namespace(5000))
    began = time.time()
    network.record("--date", "-A", f"dated@{agent.address}", *POLL, "true")
    assert began < times(flyrec, network.home / "trace-dated.dat")[0] < time.time()
    result = network.record("-A", f"raw@{agent.address}", "-C", "tai", *POLL,
                            "--tsync-interval", -1, "true")
    assert "clock offset" not in result.stdout
    assert times(flyrec, network.home / "trace-raw.dat")[0] > began
    assert names(network) == ["trace-dated.dat", "trace-raw.dat"]


def hear_sync_order(sync):
    return struct.unpack(">16sI", sync.receive()[1])[1]


def lead_ptp(sync):
    """As trace-cmd's agent answers an order to exchange: start, two probes, end and offset."""
    assert hear_sync_order(sync) == 1
    for step, payload in [(1, (1, 3)), (2, (1,)), (2, (2,)), (5, ())]:
        sync.send(TIME_SYNC, struct.pack(">16sI", b"ptp", step),
                  struct.pack(f">{len(payload)}I", *payload))
        sync.receive()
    sync.send(TIME_SYNC, struct.pack(">16sI", b"ptp", 4),
              struct.pack(">qq", time.monotonic_ns(), 7))


def test_time_sync_with_32_cpus_is_one_exchange_at_each_end(network, fast_flyrec):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as server:
        server.settimeout(30)
        port = server.getsockname()[1]
        client = network.spawn("strace", "-fo", "calls", "-e", "setsockopt", fast_flyrec.path,
                               "record", "-A", f"127.0.0.1:{port}", "-e", "sched", "true")
        with Peer(server.accept()[0]) as control:
            assert control.receive()[0] == TRACE_REQ
            control.send(TRACE_RESP, struct.pack(">IIIQ16sI", 0, 32, 4096, 1, b"ptp", port),
                         strings(*[port] * 32))
            with Peer(server.accept()[0]) as sync:
                lead_ptp(sync)
                control.send_metadata(Recording(network.folder).start)
                for _ in range(32):
                    server.accept()[0].close()
                assert control.receive()[0] == CLOSE
                lead_ptp(sync)
                assert hear_sync_order(sync) == 2
            control.send(CLOSE_RESP)
            assert "clock offset +0.000000007 s" in client.wait()
    assert (network.home / "calls").read_text().count("TCP_NODELAY, [1]") == 2 + 32


def test_a_command_runs_there_with_its_output_and_status(network, stock):
    agent = network.agent("--allow-command")
    program = "import os, sys\ndef work(): print(os.getcwd()); sys.exit('no')\nwork()"
    result = network.record("-q", "-A", agent.address, "--python", sys.executable, "-c", program,
                            status=1)
    assert (result.stdout, result.stderr) == (f"{network.store}\n", "no\n")
    assert "work module=__main__" in stock("report", network.home / "trace-127.0.0.1.dat").stdout
    result = network.record("-A", agent.address, "--remote-command", *POLL, "absent", status=1)
    assert "127.0.0.1: cannot run absent: there is no such command" in result.stderr
    # It may be ended before it could print its pid, so it is known by its argument.
    seconds = f"1000.{agent.process.pid}"
    network.record("-A", agent.address, "--remote-command", *POLL, "--duration", 0.2,
                   "sleep", seconds)
    assert strings("sleep", seconds) not in command_lines()


def test_an_armed_command_that_is_never_started_does_not_run(network, flyrec):
    agent, name = network.agent("--allow-command"), f"unstarted{os.getpid()}"
    client = network.start("--session", name, "--armed", "-A", agent.address, "--remote-command",
                           *POLL, "--annotations", "touch", "ran")
    assert "never started" in flyrec("session", "stop", name).stderr
    client.wait()
    assert not (network.store / "ran").exists()
    network.record("-A", agent.address, "--remote-command", *POLL, "touch", "ran")
    assert (network.store / "ran").exists()


def test_a_commands_control_characters_reach_only_a_file(network):
    """The euro signs are more than a pipe holds, so some are split between two messages."""
    agent = network.agent("--allow-command")
    program = r"import os; os.write(1, b'\x1b[2J' + b'\xe2\x82\xac' * 70000 + b'\xf0\x9f')"
    args = ("-q", "-A", agent.address, "--remote-command", *POLL, sys.executable, "-c", program)
    assert network.record(*args).stdout.startswith("\\x1b[2J" + "\u20ac" * 70000)
    with open(network.folder / "bytes", "w") as out:
        network.record(*args, stdout=out)
    assert (network.folder / "bytes").read_bytes() == (
        b"\x1b[2J" + "\u20ac".encode() * 70000 + b"\xf0\x9f")


def test_a_commands_output_that_cannot_be_written_ends_the_recording(network, flyrec):
    agent = network.agent("--allow-command")
    reader, writer = os.pipe()
    os.close(reader)
    result = network.record("-A", f"a@{agent.address}", "--remote-command", *POLL, "yes",
                            stdout=writer, status=1, timeout=20)
    os.close(writer)
    assert "a: the command's output: write: Broken pipe" in result.stderr
    assert flyrec("report", network.home / "trace-a.dat").stderr == ""


@pytest.mark.parametrize("options", [
    "--remote-command --sys mem true", "-e x.c true", "--sys-file a=/proc/uptime true",
    "--uprobe /bin/sh:main true", "--uretprobe /bin/sh:main true",
    "--usdt /bin/sh:a:b true", "--clang touch --sys mem true",
    "--kprobe vfs_write true", "--kretprobe vfs_write true", "--kpr vfs_write true", "-k true",
    "-D true", "--lift-kptr-restrict true", "--proc-map true", "--sample 99 true",
    "--func-stack true", "--counter kprobe/config2=1/ true", "-p mmiotrace true",
    "-O userstacktrace true", "-O trace_printk_dest true", "-O nomarkers true",
    "-l schedule:dump true", "-n schedule:dump true", "-l 'a:mod:b schedule:dump' true",
    "--module 'b schedule:dump' true", "-e x -R hist:keys=a true", "-e x -R ' snapshot' true",
    "-e x -f 'buf.ustring ~ \"a*\"' true", "-e x -R 'traceoff if buf.ustring == a' true",
    "--on 'x if buf.ustring == a' true", "--start-on 'x if buf.ustring == a' true",
    "--stop-on 'x if a\nb' true"])
def test_what_needs_allow_command(network, options):
    agent = network.agent()
    (network.home / "x.c").write_text("int x;")
    # Were the option let through, this mistake would keep the agent from touching the kernel.
    *options, command = shlex.split(options)
    result = network.record("-A", agent.address, *options, "--sys", "nothing", command, status=2)
    assert "--allow-command" in result.stderr
    assert names(network) == ["x.c"] and list(network.store.iterdir()) == []


def test_harmless_values_need_no_allow_command(network):
    options = shlex.split("-e x -f 'comm == a' -R 'stacktrace:5 if a' -R enable_event:a:b -p nop "
                          "-l 'a*' -n :mod:b --module b -O nooverwrite --counter cycles")
    result = network.record("-A", network.agent().address, *options, "--sys", "nothing", status=2)
    assert "'nothing' is no group" in result.stderr


def request(peer, options, files=()):
    extension = struct.pack(">II", 0xf100, 9) + b"flyrec=1\0"
    peer.send(TRACE_REQ, bytes(16), extension)
    assert peer.receive()[0] == TRACE_RESP
    peer.tell(REQUEST, struct.pack(">II", 0, len(options)) + strings(*options) +
              struct.pack(">II", 0, len(files)) +
              b"".join(struct.pack(">II", word, 1) + b";" for word in files))
    return peer.hear(FAILURE)[4:].decode()


def test_the_limits_on_a_request_and_on_clients(network, fast_flyrec):
    agent = network.agent("--allow-command", prefix=["prlimit", f"--as={400 << 20}"],
                          flyrec=fast_flyrec)
    for options, files, words in [(["-q"] * 4097, [], "over 4096 words"),
                                  (["-e", "a.c"], [1] * 65, "over 64 files")]:
        with Peer.to(agent.port) as client:
            assert words in request(client, options, files)
    with contextlib.ExitStack() as clients:
        for _ in range(33):
            clients.enter_context(Peer.to(agent.port))
        agent.await_words("32 clients are connected")


def test_a_client_chooses_no_path(network):
    agent = network.agent("--allow-command")
    for options, files, words in [
        (["-e", "../x.c"], [1], "not the bare name"),
        (["-e", ".bashrc"], [1], "not the bare name"),
        (["-e"], [1], "no option names"),
        (["--config", "/etc/passwd"], [], "unknown option --config"),
        (["--sess", "x"], [], "unknown option --sess"),
        (["--help"], [], "unknown option --help"),
        (["-B", "x"], [], "-B: an agent does not take this option"),
        (["--sys", "mem", "touch", "ran"], [], "'touch' is not an option"),
    ]:
        with Peer.to(agent.port) as client:
            assert words in request(client, options, files)
    with Peer.to(agent.port) as client:
        client.send(TRACE_PROXY, bytes(24))
        agent.await_words("does not have trace-cmd's --proxy")
    assert list(network.store.iterdir()) == []


def test_one_agents_error_comes_in_words_and_starts_nothing(network):
    good, bad = network.agent(), network.agent()
    (network.home / "trace-good.dat").write_text("older")
    result = network.record(*POLL, "-A", f"good@{good.address}", *POLL, "-A", f"bad@{bad.address}",
                            "--sys", "nothing", "touch", "ran", status=2)
    assert result.stderr.startswith("flyrec: bad: --sys: 'nothing' is no group")
    assert (result.stderr.count("\n"), result.stdout) == (1, "")
    assert names(network) == ["trace-good.dat"]
    assert (network.home / "trace-good.dat").read_text() == "older"
    network.record("-A", good.address, *POLL, "true")


def test_a_second_client_is_told_whose_session_it_is(network):
    agent = network.agent()
    client = network.start("-A", agent.address, *POLL)
    holder = re.search(r"Connected with (\S+)", agent.said())[1]
    result = network.record("-o", "second.dat", "-A", agent.address, *POLL, "true", status=1)
    assert f"a session is in progress: that of {holder}" in result.stderr
    assert "none lost" in client.interrupt()
    network.record("-A", agent.address, *POLL, "true")


def test_a_dead_peer_is_found_and_the_command_ended(network, flyrec):
    near, far = network.two_machines()
    agent = network.agent("-N", "10.0.0.1", "--timeout", 2, "--allow-command", prefix=far)
    stranger = network.start("-A", agent.address, *POLL, prefix=far, until=None)
    assert "not the client that -N names" in stranger.wait(1)
    client = network.start("-A", f"10.0.0.2:{agent.port}", "--timeout", 2, "--remote-command",
                           *POLL, "sh", "-c", "echo $$; exec sleep 100", prefix=near,
                           until=r"\d+\n")
    path = network.home / "trace-10.0.0.2.dat"
    wait_for(lambda: path.exists() and times(flyrec, path))
    command = f"/proc/{client.said().split()[0]}"
    assert os.path.exists(command)
    run(near, "ip link set wire down")
    assert "silent for 2 s" in client.wait(1, seconds=10)
    wait_for(lambda: not os.path.exists(command), seconds=10)
    assert CUT in flyrec("report", path).stderr and times(flyrec, path)


@pytest.mark.parametrize("number, words, is_cut", [
    (signal.SIGKILL, "hung up", True), (signal.SIGTERM, "the agent was stopped", False)])
def test_the_others_go_on_when_an_agent_ends(network, flyrec, number, words, is_cut):
    agent, other = network.agent(), network.agent()
    client = network.start("-A", f"a@{agent.address}", *POLL, "-A", f"b@{other.address}", *POLL)
    wait_for(lambda: (network.home / "trace-a.dat").exists())
    agent.signal_all(number)
    client.await_words(f"a: .*{words}")
    ended = time.monotonic()
    time.sleep(0.1)
    client.interrupt(status=1)
    assert (CUT in flyrec("report", network.home / "trace-a.dat").stderr) == is_cut
    assert times(flyrec, network.home / "trace-b.dat")[-1] > ended


def test_an_armed_flight_recorder_on_two_machines(network, flyrec):
    agent, name = network.agent(), f"agent{os.getpid()}"
    client = network.start("--session", name, "--armed", "--last", "200ms", "-o", "f-%n.dat", *POLL,
                           "-A", agent.address, "--name", "b", *POLL)
    started = time.monotonic()
    flyrec("session", "start", name)
    time.sleep(0.5)
    said = flyrec("session", "save", name).stdout
    assert "f-1.dat: " in said and "f-1-b.dat: " in said
    flyrec("session", "save", name, "-o", "named.dat", cwd=network.home)
    client.process.send_signal(signal.SIGUSR1)
    client.await_words("f-2-b.dat.*SIGUSR1")
    assert "b: clock offset" in flyrec("session", "stop", name).stdout
    client.wait()
    assert names(network) == ["f-1-b.dat", "f-1.dat", "f-2-b.dat", "f-2.dat", "named-b.dat",
                              "named.dat"]
    window = times(flyrec, network.home / "f-1-b.dat")
    # The correction of the agent's clock may stretch it a little. Uncut, it would be 0.5 s.
    assert started + 0.25 < window[0] and window[-1] - window[0] < 0.21


def test_one_shot_ends_when_the_agents_buffer_is_full(network, flyrec):
    agent = network.agent()
    result = network.record("--one-shot", "-A", agent.address, "--sys", "mem", "--sys-interval", 1,
                            "-b", 16, "sleep", 100, timeout=30)
    assert "a buffer was full" in result.stdout and times(flyrec, network.home / names(network)[0])


def test_each_agent_has_its_key(network):
    keys = network.key(), network.key("other")
    first, second = (network.agent("--key", key) for key in keys)
    assert "the peer uses a key" in network.record("-A", first.address, *POLL, status=1).stderr
    assert "the peer has none" in network.record("-A", network.agent().address, "--key", keys[0],
                                                 *POLL, status=1).stderr
    wrong = network.record("-A", first.address, "--key", keys[1], *POLL, status=1).stderr
    assert "keys are not the same" in wrong and "busy" not in wrong
    a, b = ("-A", f"a@{first.address}", *POLL), ("-A", f"b@{second.address}", *POLL)
    network.record(*a, "--key", keys[0], *b, "--key", keys[1], "true")
    assert names(network) == ["trace-a.dat", "trace-b.dat"]
    network.record(*a, "--key", "/dev/stdin", "true", input=keys[0].read_bytes())
    keys[1].chmod(0o644)
    result = network.record("--key", keys[0], *a, *b, "--key", keys[1], "true")
    assert result.stderr.count("every user can read the key") == 1


@pytest.fixture
def sshd(network):
    """The options that reach an sshd of our own, and its address."""
    if not shutil.which("ssh") or not os.path.exists("/usr/sbin/sshd"):
        pytest.skip("OpenSSH is not installed")
    folder = network.folder
    for name in "host", "user":
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # As root it wants /run/sshd, which only this namespace gets.
    prefix = [] if os.geteuid() else [
        "unshare", "-m", "sh", "-c", 'mount -t tmpfs run /run && mkdir /run/sshd && exec "$@"', "-"]
    network.spawn(*prefix, "/usr/sbin/sshd", "-De", "-f/dev/null", "-h", folder / "host",
                  f"-oListenAddress=127.0.0.1:{port}", f"-oAuthorizedKeysFile={folder}/user.pub",
                  # Keeps out the user's .bashrc, and whatever it prints.
                  f"-oSetEnv=HOME={folder}",
                  "-oStrictModes=no", "-oPidFile=none", "-oUsePAM=yes").await_words("listening")
    return [f"-A{pwd.getpwuid(os.geteuid()).pw_name}@127.0.0.1:{port}", "--ssh", "--ssh-command",
            f"ssh -q -F /dev/null -i '{folder}/user' -oBatchMode=yes -oStrictHostKeyChecking=no "
            "-oUserKnownHostsFile=/dev/null"]


def test_ssh(network, flyrec, stock, sshd):
    there = [*sshd, "--agent-command", f"env {flyrec.path}"]
    result = network.record(*there, "--annotations", "-F", ANNOTATED, "count=5000")
    assert "5000 events" in result.stdout and re.search(SYNC, result.stdout)
    assert stock("report", network.home / "trace-127.0.0.1.dat").stdout.count(" n=") == 5000
    # ssh makes the pipe that it shares with us non-blocking. A late reading would add a warning.
    slowly = subprocess.run(
        ["sh", "-c", '"$@" 2>&1 | (head -c 1; sleep 0.3; cat)', "-", flyrec.path, "record", "-q",
         *there, "--remote-command", "--sys", "mem", "--sys-interval", "1h",
         "head", "-c", "500000", "/dev/zero"],
        cwd=network.home, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=60)
    assert slowly.stdout.count(0) == len(slowly.stdout) == 500000
    # Ctrl-C reaches ssh too.
    client = network.start(*there, *POLL)
    client.signal_all(signal.SIGINT)
    assert "none lost" in client.wait()
    # A daemon's ssh leaves the caller's pipes alone, and is still heard.
    name = f"ssh{os.getpid()}"
    daemon = (*POLL, "--daemonize", "--session", name, "--duration", 30)
    network.record(*there, *daemon, timeout=20)
    assert "none lost" in flyrec("session", "stop", name).stdout
    result = network.record(*sshd, "--agent-command", "echo no entry >&2; :", *daemon, status=1)
    assert "127.0.0.1: no entry\n" in result.stderr
    for command, words in [("absent", "name it with --agent-command"),
                           (f"echo Welcome to this machine; {flyrec.path}", "print nothing")]:
        assert words in network.record(*sshd, "--agent-command", command, *POLL, status=1).stderr


@pytest.mark.parametrize("args, words", [
    ("-A h", "-A h: there is nothing to record there"),
    ("-e sched -A h", "go after it"),
    ("-F -A h -e sched true", "-F is for this machine"),
    ("-A h -e sched -A h:5 -e sched", "two agents are called h"),
    ("-A h --name ../x -e sched", "cannot be part of a file's name"),
    ("--name x -A h -e sched", "must come after the -A"),
    ("-A h -e sched -F", "give one command"),
    ("-A h -e sched -F -A i -e sched -F true", "to one agent"),
    ("-e sched -F -A h -e sched -F true", "runs on one machine"),
    ("-e sched --ssh", "add -A"),
    ("-A h -e sched --ssh-command x", "need --ssh"),
    ("-m 8 -A h -e sched --last 1s", "-m is for events that are written as they come"),
    ("-A h:x -e sched", "the port"),
    ("-A 'h;reboot' --ssh -e sched", "is not an address"),
    ("-A h -e sched -N i:5", "there are none"),
])
def test_mistakes_are_found_before_any_connection(flyrec, tmp_path, args, words):
    assert words in flyrec("record", *args.split(), cwd=tmp_path, status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_an_agent_that_talks_nonsense_costs_only_an_error(network):
    """Seeded. The real agent's half of a recording is replayed with a few bytes changed."""
    agent, said = network.agent(), bytearray()
    with socket.create_server(("127.0.0.1", 0)) as server:
        args = ("-A", f"x@127.0.0.1:{server.getsockname()[1]}", *POLL, "--tsync-interval", -1)
        client = network.start(*args, "true", until=None)
        with Peer(server.accept()[0]) as near, Peer.to(agent.port) as far:
            other = {near.socket: far.socket, far.socket: near.socket}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
                said += data * (ready is far.socket)
        client.wait()
        chance, statuses = random.Random(1), set()
        for _ in range(40):
            damaged = said.copy()
            for _ in range(3):
                damaged[chance.randrange(len(said))] = chance.choice([0, 1, 7, 20, 27, 127, 255])
            client = network.start(*args, "true", until=None)
            with Peer(server.accept()[0]) as near, contextlib.suppress(OSError):
                near.write(damaged)
                near.socket.shutdown(socket.SHUT_WR)
                near.is_dropped()
            statuses.add(client.process.wait(20))
            assert "\033" not in client.said()
    assert 1 in statuses and min(statuses) >= 0
    assert set(names(network)) <= {"trace-x.dat", "trace-x.dat.old"}


def test_an_offset_moves_every_machines_file(network, flyrec, stock):
    agent = network.agent()
    network.record("--ts-offset", "100s", *POLL, "-A", f"a@{agent.address}", *POLL, "true")
    for reader in flyrec, stock:
        ours, theirs = (times(reader, network.home / name)[0] for name in names(network))
        assert abs(ours - theirs) < 5 and ours > time.monotonic() + 50


def test_a_clock_for_a_machine_that_records_nothing_is_remarked_on(network):
    agent = network.agent()
    for clock, is_remarked in ("boot", True), ("mono", False):
        said = network.record("-C", clock, "-A", agent.address, *POLL, "true").stderr
        assert ("a -C after -A chooses the clock there" in said) == is_remarked


def test_a_session_outlives_its_agents_last_save_and_counts_it(network, flyrec):
    agent, name = network.agent(), f"spent{os.getpid()}"
    client = network.start("--session", name, "--last", "200ms", "--max-saves", 1,
                           "-A", f"b@{agent.address}", *POLL)
    client.process.send_signal(signal.SIGUSR1)
    client.await_words("trace-b.dat.*SIGUSR1")
    wait_for(lambda: (name, 1) in [(one["name"], one.get("saves")) for one in json.loads(
        flyrec("session", "list", "--json").stdout)])
    time.sleep(0.5)
    flyrec("session", "save", name, "-o", "later.dat", cwd=network.home)
    flyrec("session", "stop", name)
    client.wait()
    assert names(network) == ["later-b.dat", "trace-b.dat"]


def test_each_agent_has_its_ssh_and_its_program(network):
    ssh = network.home / "ssh"
    # The first to end has the other ended too.
    ssh.write_text('#!/bin/sh\necho "$@" >>calls\n'
                   'while [ $(wc -l <calls) = 1 ]; do sleep 0.02; done\n')
    ssh.chmod(0o755)
    network.record("--ssh", "--ssh-command", "./ssh all", "-A", "a", *POLL,
                   "--ssh-command", "./ssh own", "--agent-command", "sudo flyrec", "-A", "b", *POLL,
                   status=1)
    calls = sorted(line.split(" agent ")[0] for line in (network.home / "calls").open())
    assert calls == ["all -T -- b flyrec", "own -T -- a sudo flyrec"]


def test_trace_cmds_agent_gets_bare_numbers(network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        client = network.start("-A", f"127.0.0.1:{server.getsockname()[1]}", "-e", "sched",
                               "-b", "8M", "-s", "2ms", "--ts-offset", "-5s", until=None)
        with Peer(server.accept()[0]) as control:
            assert strings("-b", 8192, "-s", 2000, "--ts-offset", -5000000000) in (
                control.receive()[-1])
        client.wait(1)
