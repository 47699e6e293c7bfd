"""What the real-peer tests share: building our programs, running processes, and pyzmq sockets."""

import functools
import json
import os
import queue
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
import zmq

ROOT = Path(__file__).resolve().parents[2]

# Seconds to wait for something that should happen at once.
PATIENCE = 60

ANY_PORT = "tcp://127.0.0.1:*"

GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"NULL".ljust(52, b"\0")


def port_of(endpoint):
    return int(endpoint.rpartition(":")[2])


@functools.cache
def cargo_build(*args):
    """Builds one program, as in cargo_build("-p", "zmtp-mio", "--example", "x"); returns its path."""
    command = ["cargo", "build", "--quiet", "--message-format=json-render-diagnostics", *args]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    return [path for line in output.splitlines() if (path := json.loads(line).get("executable"))][-1]


class Lines:
    """The lines of a pipe, read in the background so that the process never blocks on it."""

    def __init__(self, pipe):
        self.seen = []
        self._queue = queue.Queue()
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    def _read(self, pipe):
        with pipe:
            for line in pipe:
                self._queue.put(line.decode(errors="replace").rstrip("\n"))
        self._queue.put(None)

    def __iter__(self):
        return self

    def __next__(self):
        try:
            line = self._queue.get(timeout=PATIENCE)
        except queue.Empty:
            pytest.fail(f"no further line after {self.last()}")
        if line is None:
            self._queue.put(None)
            raise StopIteration
        self.seen.append(line)
        return line

    def until(self, pattern):
        """Waits for the next line that matches, and returns the match."""
        for line in self:
            if match := re.search(pattern, line):
                return match
        pytest.fail(f"no line matches {pattern!r} in {self.last()}")

    def last(self):
        return [line[-300:] for line in self.seen[-10:]]


class Process:
    def __init__(self, argv, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.popen = subprocess.Popen(list(map(str, argv)), start_new_session=True, **pipes, **options)
        self.stdout, self.stderr = Lines(self.popen.stdout), Lines(self.popen.stderr)

    def endpoint(self):
        """The next endpoint that zmq-ops says it has bound."""
        return self.stderr.until(r"listening on (\S+)")[1]

    def write(self, text):
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def freeze(self):
        """Returns once every thread has stopped; they run on for a while after the signal."""
        self.popen.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(self.popen.pid, os.WUNTRACED)[1])

    def thaw(self):
        self.popen.send_signal(signal.SIGCONT)

    def wait(self):
        """Ends the input, and returns the exit status."""
        self.popen.stdin.close()
        return self.popen.wait(PATIENCE)

    def kill(self):
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.wait()


@pytest.fixture
def spawn(tmp_path):
    """spawn(program, *args, **popen_options) gives a Process, which ends with the test."""
    started = []

    def start(*argv, **options):
        started.append(Process(argv, **{"cwd": tmp_path, **options}))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def build():
    """The cargo_build function."""
    return cargo_build


@pytest.fixture
def ops(spawn):
    """ops(*args) starts the zmq-ops command."""
    return functools.partial(spawn, cargo_build("-p", "zmq-ops", "--bin", "zmq-ops"))


@pytest.fixture
def context():
    """A pyzmq context whose sockets time out rather than hang."""
    context = zmq.Context()
    context.rcvtimeo = context.sndtimeo = PATIENCE * 1000
    yield context
    context.destroy(linger=0)
