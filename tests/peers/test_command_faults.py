"""The command with peers that are killed, frozen and slow."""

import itertools
import re
import signal
import socket
import sys
import time

import pytest
import zmq
from conftest import ANY_PORT, GREETING, port_of

# Sends each line of its input once it has had one more subscription.
LIBZMQ_PUBLISHER = """
import sys, zmq
socket = zmq.Context().socket(zmq.XPUB)
socket.xpub_verbose = 1
socket.bind("tcp://127.0.0.1:*")
print("listening on", socket.last_endpoint.decode(), file=sys.stderr)
for line in sys.stdin:
    while socket.recv()[0] != 1:
        pass
    socket.send_string(line.rstrip())
"""

RELAY = """
import socket, sys, threading
def forward(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)
listener = socket.create_server(("127.0.0.1", 0))
print("listening on tcp://%s:%d" % listener.getsockname(), file=sys.stderr)
while True:
    ends = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    for pair in ends, ends[::-1]:
        threading.Thread(target=forward, args=pair).start()
"""


def write_lines(folder, count, size):
    lines = [str(n).zfill(size) for n in range(count)]
    (folder / "lines").write_text("\n".join(lines) + "\n")
    return lines


def serve_lines(ops, *flags):
    server = ops("serve", ANY_PORT, "--encoding", "raw", "--input", "lines", *flags)
    return server, server.endpoint()


def take(process, count):
    return list(itertools.islice(process.stdout, count))


@pytest.mark.parametrize("endpoint", [ANY_PORT, "ipc://feed"])
def test_two_prefixes_resume_after_each_of_ten_kills(ops, endpoint):
    subscriber = None
    for life in range(11):
        publisher = ops("serve", endpoint, "--encoding", "raw")
        endpoint = publisher.endpoint()
        subscriber = subscriber or ops("from", endpoint, "--prefix", "a/", "--prefix", "b/", "--read", "raw")
        publisher.write(f"a/first {life}\nc/unwanted\nb/second {life}\n")
        assert take(subscriber, 2) == [f"first {life}", f"second {life}"]
        publisher.kill()
        subscriber.stderr.until("disconnected from")


def test_a_slow_subscriber_misses_nothing(ops, context, tmp_path):
    lines = write_lines(tmp_path, 200_000, 100)
    publisher, endpoint = serve_lines(ops, "--subscribers", 2)
    fast = ops("from", endpoint, "--read", "raw", "--count", len(lines))
    with context.socket(zmq.SUB) as slow:
        slow.subscribe("")
        slow.connect(endpoint)
        for n, line in enumerate(lines):
            assert slow.recv_string() == line
            if n % 100 == 0:
                time.sleep(0.002)
    assert list(fast.stdout) == lines
    assert (publisher.wait(), fast.wait()) == (0, 0)


@pytest.mark.parametrize("policy", ["block", "drop"])
def test_what_a_frozen_subscriber_misses_is_counted(ops, policy):
    # More than the queue, the reserve of 64 MiB and the kernel hold.
    lines = [str(n).zfill(4000) for n in range(22_000)]
    publisher = ops("serve", ANY_PORT, "--encoding", "raw", "--subscribers", 2, "--when-full", policy)
    endpoint = publisher.endpoint()
    fast, frozen = (ops("from", endpoint, "--read", "raw") for _ in range(2))
    publisher.write("hello\n")
    assert take(fast, 1) == take(frozen, 1) == ["hello"]

    frozen.freeze()
    # In step, so that the fast one is fast however busy the machine is.
    for start in range(0, len(lines), 200):
        publisher.write("\n".join(lines[start : start + 200]) + "\n")
        assert take(fast, 200) == lines[start : start + 200]
    frozen.thaw()
    assert publisher.wait() == 3

    dropped = int(re.search(r"(\d+) [^,;]*dropped", list(publisher.stderr)[-1])[1])
    assert 0 < dropped < len(lines)
    assert take(frozen, len(lines) - dropped) == lines[:-dropped]
    frozen.popen.send_signal(signal.SIGINT)
    assert list(frozen.stdout) == []


def test_an_only_subscriber_is_waited_for(ops, tmp_path):
    lines = write_lines(tmp_path, 20_000, 4000)
    publisher, endpoint = serve_lines(ops, "--verbose", "--subscribers", 1)
    subscriber = ops("from", endpoint, "--read", "raw", "--count", len(lines))
    first = take(subscriber, 1)
    subscriber.freeze()
    publisher.stderr.until(" is full")
    subscriber.thaw()
    assert first + list(subscriber.stdout) == lines
    assert (publisher.wait(), subscriber.wait()) == (0, 0)


def test_a_receiver_that_sends_heartbeats_gets_the_tail(ops, context, tmp_path):
    lines = write_lines(tmp_path, 3000, 1024)
    sender, endpoint = serve_lines(ops, "--mode", "push")
    with context.socket(zmq.PULL) as receiver:
        receiver.heartbeat_ivl, receiver.heartbeat_timeout = 10, 60_000
        receiver.connect(endpoint)
        for n, line in enumerate(lines):
            assert receiver.recv_string() == line
            if n % 10 == 0:
                time.sleep(0.002)
    assert sender.wait() == 0


def test_a_receiver_that_dies_with_the_tail_unread_fails_the_sender(ops):
    sender = ops("serve", ANY_PORT, "--mode", "push", "--encoding", "raw")
    endpoint = sender.endpoint()
    receiver = ops("from", endpoint, "--mode", "pull", "--read", "raw")
    sender.write("hello\n")
    assert next(receiver.stdout) == "hello"
    receiver.freeze()
    sender.write("the tail\n")
    sender.popen.stdin.close()
    # Closing has begun once a newcomer is refused.
    ops("from", endpoint).stderr.until("refused")
    receiver.kill()
    assert sender.wait() == 3


def test_only_a_dead_socket_file_is_replaced(ops, tmp_path):
    def start(path):
        return ops("accept", f"ipc://{path}", "--mode", "pull", "--read", "raw")

    def assert_listens(receiver):
        sender = ops("to", "ipc://socket", "--mode", "push", "--encoding", "raw")
        sender.write("hello\n")
        assert (next(receiver.stdout), sender.wait()) == ("hello", 0)

    first = start("socket")
    first.endpoint()
    second = start("socket")
    second.stderr.until("in use")
    assert second.wait() == 1
    assert_listens(first)

    first.kill()
    assert (tmp_path / "socket").is_socket()
    third = start("socket")
    assert_listens(third)
    third.popen.send_signal(signal.SIGTERM)
    third.wait()
    assert not (tmp_path / "socket").exists()

    (tmp_path / "notes").write_text("precious")
    blocked = start("notes")
    blocked.stderr.until("not a socket")
    assert blocked.wait() == 1
    assert (tmp_path / "notes").read_text() == "precious"


def test_five_thousand_prefixes_resume(ops, tmp_path):
    prefixes = [f"{n}/" for n in range(5000)]
    flags = [part for prefix in prefixes for part in ("--prefix", prefix)]
    subscriber = ops("from", "ipc://feed", *flags, "--keep-prefix", "--read", "raw")
    for life in range(2):
        # Only the end of its context waits until a socket has let go of its file.
        with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
            publisher.hwm, publisher.linger, publisher.rcvtimeo = 0, 0, 60_000
            publisher.bind(f"ipc://{tmp_path}/feed")
            assert {publisher.recv_string()[1:] for _ in prefixes} == set(prefixes)
            lines = [f"{prefix}{life}" for prefix in prefixes]
            for line in lines:
                publisher.send_string(line)
            assert take(subscriber, len(lines)) == lines


def test_ipv6_needs_no_flag(ops):
    receiver = ops("accept", "tcp://[::1]:*", "--mode", "pull", "--read", "raw")
    sender = ops("to", receiver.endpoint(), "--mode", "push", "--encoding", "raw")
    sender.write("six\n")
    assert (next(receiver.stdout), sender.wait()) == ("six", 0)


def test_a_frozen_pull_holds_up_no_other(ops):
    lines = [str(n).zfill(4000) for n in range(10_000)]
    sender = ops("serve", ANY_PORT, "--mode", "push", "--encoding", "raw", "--subscribers", 2)
    endpoint = sender.endpoint()
    live, frozen = (ops("from", endpoint, "--mode", "pull", "--read", "raw") for _ in range(2))
    sender.write("hello\nhello\n")
    assert take(live, 1) == take(frozen, 1) == ["hello"]
    frozen.freeze()
    sender.write("\n".join(lines) + "\n")
    live.stdout.until(f"^{lines[-1]}$")
    frozen.thaw()
    assert sender.wait() == 0
    shares = live.stdout.seen[1:]
    assert len(shares) > len(lines) / 2
    assert sorted(shares + take(frozen, len(lines) - len(shares))) == lines


@pytest.mark.parametrize("peer", ["zmq-ops", "libzmq"])
def test_heartbeats_see_through_a_relay_that_stops(ops, spawn, peer):
    if peer == "zmq-ops":
        publisher = ops("serve", ANY_PORT, "--encoding", "raw", "--heartbeat", "500ms")
    else:
        publisher = spawn(sys.executable, "-c", LIBZMQ_PUBLISHER)
    relay = spawn(sys.executable, "-c", RELAY, port_of(publisher.endpoint()))
    subscriber = ops("from", relay.endpoint(), "--prefix", "t/", "--read", "raw", "--heartbeat", "500ms")
    publisher.write("t/before\n")
    assert next(subscriber.stdout) == "before"

    relay.freeze()
    subscriber.stderr.until("disconnected from .*heartbeat")
    if peer == "zmq-ops":
        publisher.stderr.until("disconnected from .*heartbeat")
    relay.thaw()
    publisher.write("t/after\n")
    assert next(subscriber.stdout) == "after"


@pytest.mark.parametrize("cut_off", ["while sending", "while closing"])
def test_a_peer_cut_off_for_its_heartbeat_fails_the_sender(ops, cut_off):
    sender = ops("serve", ANY_PORT, "--encoding", "raw", "--heartbeat", "500ms")
    receiver = ops("from", sender.endpoint(), "--read", "raw", "--heartbeat", "500ms")
    sender.write("hello\n")
    assert next(receiver.stdout) == "hello"
    receiver.freeze()
    sender.write("the tail\n")
    if cut_off == "while closing":
        sender.popen.stdin.close()
    sender.stderr.until("heartbeat stopped")
    assert sender.wait() == 3
    sender.stderr.until("may be lost")


def test_heartbeats_at_both_ends_keep_a_receiver_whose_output_is_blocked(ops, spawn, build, tmp_path):
    lines = write_lines(tmp_path, 20_000, 4000)
    sender, endpoint = serve_lines(ops, "--verbose", "--heartbeat", "500ms")
    # The reader of the output starts on a line of our input.
    script = 'exec 3<&0; "$0" "$@" | { read -r go <&3; cat; }'
    flags = ["--read", "raw", "--count", len(lines), "--heartbeat", "500ms"]
    receiver = spawn("sh", "-c", script, build("-p", "zmq-ops", "--bin", "zmq-ops"), "from", endpoint, *flags)
    sender.stderr.until(" is full")
    time.sleep(4)  # Twice what the heartbeats allow.
    receiver.write("go\n")
    assert list(receiver.stdout) == lines
    assert sender.wait() == 0


HANDSHAKE = GREETING + b"\x04\x1a\x05READY\x0bSocket-Type\0\0\0\x04PUSH"


@pytest.mark.parametrize(
    "nonsense, reason",
    [
        (b"GET / HTTP/1.1\r\n\r\n", "does not speak ZMTP"),
        (GREETING + b"\x06" + b"\x7f" * 8, "handshake.* 65536"),
        (HANDSHAKE + b"\x02" + b"\x7f" * 8, "1073741824"),
        (HANDSHAKE + b"\x01\x00" * 65_537, "65536 frames"),
        (HANDSHAKE + b"\x01\x04half\x00\x09a fra", "in the middle of a message"),
    ],
    ids=["http", "handshake", "length", "frames", "cut"],
)
def test_a_bad_peer_is_named_with_its_fault_and_the_next_is_served(ops, context, nonsense, reason):
    receiver = ops("accept", ANY_PORT, "--mode", "pull", "--read", "raw")
    endpoint = receiver.endpoint()
    with socket.create_connection(("127.0.0.1", port_of(endpoint))) as bad:
        bad.sendall(nonsense)
        bad.shutdown(socket.SHUT_WR)
        receiver.stderr.until(reason)
    with context.socket(zmq.PUSH) as good:
        good.connect(endpoint)
        good.send(b"good")
        assert next(receiver.stdout) == "good"
