# SPDX-License-Identifier: MIT
"""Listeners, agents and scripted peers, on loopback or in network namespaces of their own."""
import os
import re
import signal
import socket
import struct
import subprocess
import time

import pytest

from harness.applications import without_kernel
from harness.programs import SANITIZER_SETTINGS, SANITIZER_STATUS

(CLOSE, TINIT, RINIT, SEND_DATA, FIN_DATA, NOT_SUPP, TRACE_REQ, TRACE_RESP, CLOSE_RESP, TIME_SYNC,
 TRACE_PROXY) = range(11)
CUT = "the recording is cut"


def wait_for(condition, seconds=30):
    """Returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Background:
    """A flyrec whose stdout and stderr both go to one file."""

    def __init__(self, argv, folder, log):
        self.log, self.was_stopped = log, False
        with open(log, "w") as out:
            self.process = subprocess.Popen(
                [str(word) for word in argv], cwd=folder, stdin=subprocess.PIPE, stdout=out,
                stderr=out, env={**os.environ, **SANITIZER_SETTINGS}, start_new_session=True)

    def said(self):
        return self.log.read_text(errors="replace")

    def await_words(self, pattern, seconds=30):
        try:
            return wait_for(lambda: re.search(pattern, self.said()), seconds)
        except AssertionError:
            raise AssertionError(f"no '{pattern}' in:\n{self.said()}") from None

    def send_line(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def signal_all(self, number):
        self.was_stopped |= number == signal.SIGSTOP
        os.killpg(self.process.pid, number)

    def wait(self, status=0, seconds=60):
        assert self.process.wait(seconds) == status, self.said()
        return self.said()

    def interrupt(self, status=0):
        self.process.send_signal(signal.SIGINT)
        return self.wait(status)

    def end(self):
        """Fails if it, or a process that it made for a client, met a sanitizer or crashed."""
        if self.process.poll() is None:
            # SIGCONT would cancel the stop that an exiting child's leak check waits for.
            if self.was_stopped:
                self.signal_all(signal.SIGCONT)
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                if self.process.poll() is None:
                    self.signal_all(signal.SIGKILL)
        self.process.stdin.close()
        assert self.process.returncode != SANITIZER_STATUS, self.said()
        assert not re.search("Sanitizer|runtime error|Segmentation|Aborted", self.said())


class Network:
    """Starts programs, and ends them with the test. Servers store in `store`, clients in `home`."""

    def __init__(self, flyrec, folder):
        self.flyrec, self.folder = flyrec, folder
        self.home, self.store = folder / "home", folder / "store"
        self.home.mkdir()
        self.store.mkdir()
        self._running = []

    def spawn(self, *argv, folder=None):
        log = self.folder / f"{len(self._running)}.log"
        self._running.append(Background(argv, folder or self.home, log))
        return self._running[-1]

    def _server(self, command, args, prefix, flyrec):
        server = self.spawn(*prefix, (flyrec or self.flyrec).path, command, "-p", 0, *args,
                            folder=self.store)
        server.port = int(server.await_words(r"Listening on \S+:(\d+),")[1])
        server.address = f"127.0.0.1:{server.port}"
        return server

    def listen(self, *args, prefix=(), flyrec=None):
        return self._server("listen", args, prefix, flyrec)

    def agent(self, *args, prefix=(), flyrec=None):
        return self._server("agent", args, prefix, flyrec)

    def record(self, *args, **keywords):
        return self.flyrec("record", *without_kernel(args), cwd=self.home, **keywords)

    def start(self, *args, prefix=(), until="Recording|Armed"):
        client = self.spawn(*prefix, self.flyrec.path, "record", *without_kernel(args))
        if until:
            client.await_words(until)
        return client

    def files(self):
        return sorted(self.store.glob("*.dat"))

    def key(self, name="key"):
        with open(self.folder / name, "w") as out:
            self.flyrec("keygen", stdout=out)
        return self.folder / name

    def two_machines(self):
        """The prefixes that run a program on 10.0.0.1 or 10.0.0.2, whose link is `wire`."""
        if subprocess.run(["unshare", "-n", "true"], stderr=subprocess.DEVNULL).returncode:
            pytest.skip("network namespaces need root")
        holders = [self.spawn("unshare", "-n", "sh", "-c", "echo made; exec sleep 600")
                   for _ in range(2)]
        for holder in holders:
            holder.await_words("made")
        ends = [("nsenter", "-n", "-t", str(holder.process.pid)) for holder in holders]
        run(ends[0], f"ip link add name wire type veth peer name wire netns {ends[1][-1]}")
        for number, end in enumerate(ends, 1):
            run(end, f"ip address add 10.0.0.{number}/24 dev wire")
            run(end, "ip link set wire up")
            run(end, "ip link set lo up")
        return ends

    def close(self):
        for one in reversed(self._running):
            one.end()


def run(prefix, words):
    subprocess.run([*prefix, *words.split()], check=True)


def strings(*words):
    return b"".join(str(word).encode() + b"\0" for word in words)


class Peer:
    """One end of a connection, scripted. With `pause`, it sends a byte at a time."""

    def __init__(self, connection, pause=0):
        self.socket, self.pause = connection, pause
        connection.settimeout(30)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    def to(cls, port, **keywords):
        return cls(socket.create_connection(("127.0.0.1", port)), **keywords)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def write(self, data):
        if not self.pause:
            return self.socket.sendall(data)
        for byte in data:
            self.socket.sendall(bytes([byte]))
            time.sleep(self.pause)

    def read(self, size):
        data = b""
        while len(data) < size and (more := self.socket.recv(size - len(data))):
            data += more
        return data

    def is_dropped(self):
        try:
            while self.socket.recv(65536):
                pass
        except ConnectionResetError:
            pass
        return True

    def send(self, kind, fixed=b"", rest=b""):
        self.write(struct.pack(">III", 12 + len(fixed + rest), kind, len(fixed)) + fixed + rest)

    def receive(self):
        size, kind, fixed = struct.unpack(">III", self.read(12))
        body = self.read(size - 12)
        return kind, body[:fixed], body[fixed:]

    def greet_listener(self, cpus=2, page_size=4096, options=("tcp",)):
        assert self.read(8) == b"tracecmd"
        self.write(b"-1V3\0")
        assert self.read(3) == b"V3\0"
        self.write(b"766679\0\0")
        assert self.read(2) == b"OK"
        self.send(TINIT, struct.pack(">III", cpus, page_size, len(options)), strings(*options))

    def ports(self):
        kind, _, rest = self.receive()
        assert kind == RINIT
        return [int(port) for port in rest.split(b"\0")[:-1]]

    def send_metadata(self, data):
        for at in range(0, len(data), 8180):
            self.send(SEND_DATA, rest=data[at:at + 8180])
        self.send(FIN_DATA)

    def tell(self, kind, body=b""):
        """A message between two flyrecs."""
        self.write(struct.pack(">II", len(body), kind) + body)

    def hear(self, wanted):
        while True:
            size, kind = struct.unpack(">II", self.read(8))
            body = self.read(size)
            if kind == wanted:
                return body
