"""Silent links and moving names, in network namespaces of their own.

These need iproute2, and root or sudo without a password.
To leave them out: tests/peers/run -k 'not network'
"""

import os
import subprocess
import sys
import time

import pytest

# Answers each subscription with a message.
LIBZMQ_PUBLISHER = """
import itertools, sys, zmq
socket = zmq.Context().socket(zmq.XPUB)
socket.xpub_verbose = 1
socket.bind(sys.argv[1])
for n in itertools.count():
    while (subscription := socket.recv())[0] != 1:
        pass
    socket.send(subscription[1:] + b"%d" % n)
"""

LIBZMQ_SUBSCRIBER = """
import sys, zmq
socket = zmq.Context().socket(zmq.SUB)
socket.subscribe("")
socket.connect(sys.argv[1])
while True:
    print(socket.recv_string().strip(), flush=True)
"""

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
AS_USER = ["setpriv", f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--clear-groups"]


def ip(*args, check=True):
    subprocess.run([*AS_ROOT, "ip", *args], check=check)


class Host:
    """A network namespace that reaches nothing but the other host."""

    def __init__(self, number, spawn, command):
        self.name, self.address = f"zmtp-{os.getpid()}-{number}", f"192.0.2.{number}"
        self._spawn, self._command = spawn, command

    def run(self, *argv, as_root=()):
        """Starts a program as the present user, behind the wrapper `as_root`."""
        return self._spawn(*AS_ROOT, "ip", "netns", "exec", self.name, *as_root, *AS_USER, *argv)

    def ops(self, *args):
        return self.run(self._command, *args)

    def ops_with_hosts_file(self, path, *args):
        script = 'mount --bind "$0" /etc/hosts && RESOLV_MULTI=on exec "$@"'
        return self.run(self._command, *args, as_root=["unshare", "--mount", "sh", "-c", script, path])


@pytest.fixture
def hosts(spawn, build):
    command = build("-p", "zmq-ops", "--bin", "zmq-ops")
    a, b = pair = [Host(number, spawn, command) for number in (1, 2)]
    try:
        for host in pair:
            ip("netns", "add", host.name)
        ip("-n", a.name, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", b.name)
        for host in pair:
            ip("-n", host.name, "address", "add", f"{host.address}/24", "dev", "wire")
            for device in ("lo", "wire"):
                ip("-n", host.name, "link", "set", device, "up")
        yield pair
    finally:
        for host in pair:
            ip("netns", "delete", host.name, check=False)


def silence(a, b):
    """Addresses each side's frames to nobody, so that they are lost and neither kernel is told."""
    for near, far in (a, b), (b, a):
        nobody = ["lladdr", "02:00:00:00:00:01", "nud", "permanent"]
        ip("-n", near.name, "neighbour", "replace", far.address, "dev", "wire", *nobody)


def await_quiet(*hosts):
    """Keepalive starts only with nothing in flight, and an acknowledgement may be delayed."""
    deadline = time.monotonic() + 10
    for host in hosts:
        sockets = [*AS_ROOT, "ip", "netns", "exec", host.name, "ss", "-Htn", "state", "established"]
        while any(line.split()[1] != b"0" for line in subprocess.check_output(sockets).splitlines()):
            assert time.monotonic() < deadline, "data stays unacknowledged"


def restore(a, b):
    for near, far in (a, b), (b, a):
        ip("-n", near.name, "neighbour", "delete", far.address, "dev", "wire")


def test_a_quiet_link_that_goes_silent_is_noticed_by_default(hosts):
    a, b = hosts
    ours = a.ops("serve", f"{a.address}:5001", "--encoding", "raw")
    a.run(sys.executable, "-c", LIBZMQ_PUBLISHER, f"tcp://{a.address}:5002")
    of_ours, of_libzmq = (b.ops("from", f"{a.address}:{port}", "--prefix", "t/", "--read", "raw") for port in (5001, 5002))
    ours.write("t/0\n")
    assert (next(of_ours.stdout), next(of_libzmq.stdout)) == ("0", "0")

    await_quiet(a, b)
    silence(a, b)
    start = time.monotonic()
    for process in of_ours, of_libzmq, ours:
        process.stderr.until("disconnected from .*timed out")
    assert time.monotonic() - start < 40

    restore(a, b)
    ours.write("t/1\n")
    assert (next(of_ours.stdout), next(of_libzmq.stdout)) == ("1", "1")


def test_with_unacknowledged_data_the_bound_is_tcp_retries2(hosts):
    a, b = hosts
    # Four retries take about 6 s, where the default of 15 takes about 15 minutes.
    ip("netns", "exec", a.name, "sh", "-c", "echo 4 > /proc/sys/net/ipv4/tcp_retries2")
    publisher = a.ops("serve", f"{a.address}:5001", "--encoding", "raw")
    subscriber = b.run(sys.executable, "-c", LIBZMQ_SUBSCRIBER, f"tcp://{a.address}:5001")
    publisher.write("before\n")
    assert next(subscriber.stdout) == "before"

    silence(a, b)
    start = time.monotonic()
    publisher.write("into the void\n")
    publisher.stderr.until("disconnected from .*timed out")
    assert time.monotonic() - start < 25


def serve_one(host, address):
    server = host.ops("serve", f"{address}:5001", "--encoding", "raw")
    server.endpoint()
    server.write(f"{address}\n")
    return server


def test_a_client_follows_a_name_that_moves(hosts, tmp_path):
    host, names = hosts[0], tmp_path / "hosts"
    names.write_text("127.0.0.2 feed.test\n")
    old, _new = serve_one(host, "127.0.0.2"), serve_one(host, "127.0.0.3")
    client = host.ops_with_hosts_file(names, "from", "feed.test:5001", "--read", "raw")
    assert next(client.stdout) == "127.0.0.2"
    names.write_text("127.0.0.3 feed.test\n")
    old.kill()
    assert next(client.stdout) == "127.0.0.3"


# The resolver may reorder the addresses, so each has its turn at being the live one.
@pytest.mark.parametrize("live", ["127.0.0.2", "127.0.0.3"])
def test_every_address_of_a_name_is_tried(hosts, tmp_path, live):
    host, names = hosts[0], tmp_path / "hosts"
    names.write_text("127.0.0.2 feed.test\n127.0.0.3 feed.test\n")
    serve_one(host, live)
    client = host.ops_with_hosts_file(names, "from", "feed.test:5001", "--read", "raw")
    assert next(client.stdout) == live


def test_a_name_that_does_not_resolve_yet_is_tried_again(hosts, tmp_path):
    host, names = hosts[0], tmp_path / "hosts"
    names.write_text("")
    serve_one(host, "127.0.0.2")
    client = host.ops_with_hosts_file(names, "from", "feed.test:5001", "--read", "raw")
    client.stderr.until("retrying")
    names.write_text("127.0.0.2 feed.test\n")
    assert next(client.stdout) == "127.0.0.2"
