"""What the command takes in memory, descriptors and processor time."""

import socket
import time
from pathlib import Path

import pytest
from conftest import ANY_PORT, GREETING, PATIENCE, port_of

SUBSCRIBER = GREETING + b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB" + b"\x04\x0a\x09SUBSCRIBE"


def folder(process):
    return Path(f"/proc/{process.popen.pid}")


def peak_mib(process):
    return int((folder(process) / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def bytes_read(process):
    return int((folder(process) / "io").read_text().split()[1])


def descriptors(process):
    return len(list((folder(process) / "fd").iterdir()))


def nanoseconds_run(process):
    return sum(int(path.read_text().split()[0]) for path in folder(process).glob("task/*/schedstat"))


def await_that(is_so, complaint):
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline, complaint
        time.sleep(0.01)


def await_standstill(counter, *processes):
    """Waits for a whole second in which the counter moves for none of these."""

    def is_still():
        before = sum(map(counter, processes))
        assert before > 0, "the kernel keeps no count"
        time.sleep(1)
        return sum(map(counter, processes)) == before

    await_that(is_still, f"{counter.__name__} keeps rising")


def test_an_idle_chain_does_not_run(ops):
    proxy = ops("proxy", ANY_PORT, ANY_PORT)
    sender = ops("to", proxy.endpoint(), "--encoding", "raw")
    receiver = ops("from", proxy.endpoint(), "--read", "raw")
    for line in "first", "second":
        sender.write(f"{line}\n")
        assert next(receiver.stdout) == line
        await_standstill(nanoseconds_run, sender, proxy, receiver)


@pytest.mark.parametrize("mode, peer_mode", [("pub", "sub"), ("push", "pull")])
def test_a_frozen_peer_costs_bounded_memory(ops, tmp_path, mode, peer_mode):
    line, count = "x" * 2**20, 200
    (tmp_path / "lines").write_text(f"{line}\n" * count)
    sender = ops("serve", ANY_PORT, "--mode", mode, "--encoding", "raw", "--input", "lines", "--verbose")
    receiver = ops("from", sender.endpoint(), "--mode", peer_mode, "--read", "raw", "--count", count)
    assert next(receiver.stdout) == line
    receiver.freeze()
    await_standstill(bytes_read, sender)
    assert peak_mib(sender) < 50

    receiver.thaw()
    assert [each == line for each in receiver.stdout] == [True] * (count - 1)
    assert sender.wait() == 0


def test_an_idle_publisher_forgets_five_thousand_subscribers(ops):
    publisher = ops("serve", ANY_PORT)
    address = ("127.0.0.1", port_of(publisher.endpoint()))

    def come_and_go(count):
        for _ in range(count):
            with socket.create_connection(address, PATIENCE) as subscriber:
                subscriber.sendall(SUBSCRIBER)
                subscriber.shutdown(socket.SHUT_WR)
                with subscriber.makefile("rb") as answer:
                    assert b"READY" in answer.read()

    at_first = descriptors(publisher)
    come_and_go(1000)
    early_peak = peak_mib(publisher)
    come_and_go(4000)
    await_that(lambda: descriptors(publisher) <= at_first, "descriptors stay open")
    assert peak_mib(publisher) < early_peak + 1
