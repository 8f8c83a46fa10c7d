# SPDX-License-Identifier: MIT
"""`record -N` to flyrec's `listen`, with sources that need no privilege."""
import os
import re
import signal
import stat
import subprocess
import sys
import time

import pytest

from harness.applications import ANNOTATED, added_ends, stop_script
from harness.network import CUT, run, wait_for

# About 1.8 MB in the file.
NOISE = ("--python", sys.executable, "-c", "def f(): pass\nfor _ in range(1_000_000): f()")


def counted(stock, path):
    return [int(n) for n in re.findall(r"annotated-\d+ .* counter: +n=(\d+)",
                                       stock("report", path).stdout)]


def verdict(text):
    found = re.search(r" on \S+: (\d+) events? in .*, (\d+|none) lost", text)
    return int(found[1]), int(found[2].replace("none", "0"))


@pytest.mark.parametrize("address", ["127.0.0.1:{}", "{}", "localhost:{}", "[::1]:{}", " {} "])
def test_names_and_events_arrive(network, stock, address):
    listener = network.listen()
    assert "from this machine only" in listener.said()
    if "::" in address and "[::1]" not in listener.said():
        pytest.skip("no IPv6 here")
    result = network.record("-N", address.format(listener.port), ANNOTATED, "count=3000")
    path, = network.files()
    assert re.fullmatch(r"trace\.[\w:.-]+:\d+\.dat", path.name)
    assert result.stdout.startswith(f"{path.name} on ") and verdict(result.stdout) == (3000, 0)
    assert counted(stock, path) == list(range(3000))
    assert network.flyrec("report", path).stderr == ""
    assert list(network.home.iterdir()) == []


def test_the_clients_wishes_for_the_file(network, stock, flyrec):
    listener = network.listen("-d", network.folder, "-o", "store/x")
    began = time.time()
    result = network.record("-N", listener.address, "--file-version", 6, "--date", "-m", 16,
                            "-o", "unused.dat", "--splice", ANNOTATED, "count=5000")
    path, = network.files()
    assert "-o has no effect" in result.stderr and "-m dropped the oldest" in result.stdout
    assert "--splice and --temp have no effect" in result.stderr
    listener.await_words("-m dropped the oldest")
    assert path.read_bytes()[10:12] == b"6\0" and path.name.startswith("x.")
    kept = counted(stock, path)
    assert kept[-1] == 4999 and len(kept) < 1000 * os.cpu_count()
    assert began < float(re.search(r"([\d.]+): ", flyrec("report", path).stdout)[1]) < time.time()


def test_a_daemon_with_a_log(network, flyrec):
    said = flyrec("listen", "-p", 0, "-D", "-l", "log", "-d", "store", cwd=network.folder).stdout
    try:
        network.record("-N", re.search(r"127.0.0.1:\d+", said)[0], "--sys", "mem", "true")
        wait_for(lambda: "none lost" in (network.folder / "log").read_text())
    finally:
        os.kill(int(re.search(r"pid (\d+)", said)[1]), signal.SIGINT)


@pytest.mark.parametrize("options", [["--last", "10s"], ["--one-shot"], []])
def test_armed_sessions_and_saves(network, stock, flyrec, options):
    listener, name = network.listen(), f"listen{os.getpid()}"
    client = network.start("-N", listener.address, "--session", name, "--armed", *options,
                           ANNOTATED, "count=100", "tid=done", "await=ready")
    flyrec("session", "start", name)
    client.await_words("done")
    if "--last" in options:
        assert "events" in flyrec("session", "save", name).stdout
        assert "names its files" in flyrec("session", "save", name, "-o", "x", status=1).stderr
        flyrec("session", "save", name)
    client.send_line()
    client.wait()
    assert len(network.files()) == (2 if "--last" in options else 1)
    for path in network.files():
        assert counted(stock, path) == list(range(100))


def test_the_listener_counts_the_losses_that_a_save_tells_of_by_an_event(network, stock):
    listener = network.listen()
    network.record("-N", listener.address, "--last", "1min", "--annotations", "-F", "sh", "-c",
                   stop_script() + '; "$0" count=70000; kill -CONT $PPID', ANNOTATED)
    lost = 70000 - stock("report", *network.files()).stdout.count(" n=")
    assert listener.await_words(r"(\w+) lost")[1] == str(lost)


def test_a_killed_client_leaves_what_arrived(network, stock):
    listener = network.listen()
    client = network.start("-N", listener.address, ANNOTATED, "count=500", "await=ready",
                           until=None)
    wait_for(lambda: network.files() and len(counted(stock, *network.files())) == 500)
    client.signal_all(signal.SIGKILL)
    listener.await_words("500 events, .*, cut")
    assert counted(stock, *network.files()) == list(range(500))
    assert CUT in network.flyrec("report", *network.files()).stderr


def test_a_link_that_drops_is_noticed_on_both_sides(network, stock):
    near, far = network.two_machines()
    closed = network.listen(prefix=far)
    refused = network.start("-N", f"10.0.0.2:{closed.port}", "--sys", "mem", prefix=near, until="")
    assert "it needs --bind" in refused.wait(1)
    listener = network.listen("--bind", "10.0.0.2", "--timeout", 2, prefix=far)
    assert "from any other host, unencrypted" in listener.said()
    client = network.start("-N", f"10.0.0.2:{listener.port}", "--timeout", 2, "--sys", "mem",
                           prefix=near)
    wait_for(lambda: "mem" in stock("report", *network.files()).stdout)
    run(near, "ip link set wire down")
    assert "silent for 2 s" in client.wait(1, seconds=10)
    listener.await_words(r"(?s)silent for 2 s.* cut", seconds=10)
    report = network.flyrec("report", *network.files())
    assert CUT in report.stderr and "mem" in report.stdout


def test_a_slow_link_costs_counted_losses_and_no_memory(network, fast_flyrec):
    """The link is slow until the program has ended, which makes many times what may wait for it."""
    calls = 15_000_000
    program = f"def f(): pass\ninput('ready')\nfor _ in range({calls}): f()\nprint('done')"
    near, far = network.two_machines()
    listener = network.listen("--bind", "10.0.0.2", prefix=far, flyrec=fast_flyrec)
    client = network.spawn(*near, "time", "-f", "%M KiB", fast_flyrec.path, "record", "-b", 256,
                           "-N", f"10.0.0.2:{listener.port}", "--python", "--python-include",
                           "__main__", sys.executable, "-u", "-c", program)
    client.await_words("ready")
    # The hook waits briefly for room, so each stall must be far longer than that.
    run(near, "tc qdisc add dev wire root tbf rate 80kbit burst 8kb latency 2s")
    client.send_line()
    client.await_words("done", seconds=120)
    run(near, "tc qdisc del dev wire root")
    events, lost = verdict(client.wait())
    assert lost > 0 and "the link did not keep up" in client.said()
    assert int(re.search(r"(\d+) KiB$", client.said())[1]) < 25_000
    listener.await_words(rf": {events} events, .*, {lost} lost")
    assert events - added_ends(fast_flyrec, network.files()[0]) + lost == 2 * calls + 2


def test_a_hundred_clients_beside_a_stalled_one(network, fast_flyrec):
    listener = network.listen(flyrec=fast_flyrec)
    stalled = network.start("-N", listener.address, "--notimeout", "--sys", "mem")
    stalled.signal_all(signal.SIGSTOP)
    clients = [network.spawn(fast_flyrec.path, "record", "--preset", "spans", "-N",
                             listener.address, ANNOTATED, "await=ready", f"count={1000 + n}")
               for n in range(100)]
    wait_for(lambda: len(network.files()) == 101)
    for client in clients:
        client.send_line()
    for n, client in enumerate(clients):
        assert verdict(client.wait()) == (1000 + n, 0)
        name = re.search(r"trace\.\S+", client.said())[0]
        assert counted(fast_flyrec, network.store / name) == list(range(1000 + n))


@pytest.mark.parametrize("args, prefix, words", [
    (["--max-size", "100k"], [], "over the receiver's --max-size"),
    ([], ["prlimit", "--fsize=100000"], "File too large"),
])
def test_a_listener_that_cannot_store_tells_the_client(network, stock, args, prefix, words):
    listener = network.listen(*args, prefix=prefix)
    result = network.record("-N", listener.address, "--duration", 20, *NOISE, status=1)
    assert words in result.stderr and "holds what arrived" in result.stderr
    assert "none lost" not in result.stdout
    assert network.files()[0].stat().st_size < 400_000
    assert CUT in network.flyrec("report", *network.files()).stderr


def test_a_listener_that_cannot_open_its_file_keeps_the_command_from_running(network):
    listener = network.listen()
    network.store.rmdir()
    result = network.record("-N", listener.address, "--sys", "mem", "touch", "ran", status=1)
    assert "cannot open its directory" in result.stderr and not (network.home / "ran").exists()


def test_a_listener_that_is_stopped_tells_the_client(network):
    listener = network.listen()
    client = network.start("-N", listener.address, "--sys", "mem")
    listener.interrupt()
    assert "the listener was stopped" in client.wait(1)
    assert CUT in network.flyrec("report", *network.files()).stderr


def test_keys(network, stock):
    key, other = network.key(), network.key("other")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600 and key.read_text() != other.read_text()
    as_mailed = network.folder / "mailed"
    as_mailed.write_text("\ufeff" + re.sub("(.{32})", "\\1\r\n", key.read_text().upper()))
    locked, unlocked = network.listen("--key", key), network.listen()
    for server, options, words in [
        (locked, [], "the peer uses a key"),
        (locked, ["--key", other], "keys are not the same"),
        (unlocked, ["--key", key], "the peer has none"),
    ]:
        assert words in network.record("-N", server.address, *options, "--sys", "mem", "true",
                                       status=1).stderr
    assert network.files() == []
    result = network.record("-N", locked.address, "--key", as_mailed, ANNOTATED, "count=9000")
    assert "every user can read the key" in result.stderr
    assert counted(stock, *network.files()) == list(range(9000))


def test_with_a_key_nothing_is_readable_on_the_wire(network, fast_flyrec):
    key = network.key()
    listener = network.listen("--key", key)
    subprocess.run(["strace", "-fyy", "-o", network.folder / "calls", "-e", "write",
                    fast_flyrec.path, "record", "-N", listener.address, "--key", key,
                    "--sys", "mem", "true"], check=True, stdout=subprocess.DEVNULL)
    sent = re.findall(r'<TCP:.*?>, "(.{12})', (network.folder / "calls").read_text())
    # After the greeting and the hello, each write is a record of TLS.
    assert sent[0].startswith("flyrec+tls1") and len(sent) > 5
    assert all(re.match(r"\\2[467]\\3\\[13]", start) for start in sent[1:]), sent


@pytest.mark.parametrize("args, words", [
    ("listen", "give one with -p"),
    ("listen 5000", "a port goes after -p"),
    ("listen -p 70000", "the highest is 65535"),
    ("listen -p 0 --bind 127.0.0.1:5", "give that with -p"),
    ("listen -p 0 --key /dev/null", "does not hold a key"),
    ("listen -p 0 --timeout 1", "less than 2 s"),
    ("agent --allow-anyone --key k", "contradict"),
    ("agent --stdio --vsock", "listens on nothing"),
    ("agent -P 3", "does not have this trace-cmd option"),
    ("keygen key", "flyrec keygen > key"),
    ("record -e sched -N host", "no default port"),
    ("record -e sched -N ::1:5000", "[ADDRESS]:PORT"),
    ("record -e sched -N http://host:5", "is not an address"),
    ("record -e sched -V host:5", "is not CID:PORT"),
    ("record -e sched -N a:1 -N b:2", "one listener"),
    ("record -e sched -N a:1 -t --udp", "contradict"),
    ("record -e sched --key k", "add -A or -N"),
])
def test_mistakes(flyrec, tmp_path, args, words):
    assert words in flyrec(*args.split(), cwd=tmp_path, status=2).stderr
