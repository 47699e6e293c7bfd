"""A steady stream pays for system calls by the batch. This needs strace."""

import pytest


@pytest.fixture(params=["tcp://127.0.0.1:*", "ipc://*"])
def calls_for(request, spawn, build, tmp_path):
    """Counts the system calls of both ends of a stream whose sizes take turns."""

    def count(messages, sizes):
        stream = build("-p", "zmtp-tests", "--bin", "stream", "--profile", "test")
        command = [stream, request.param, *map(str, [messages, *sizes])]
        traced = spawn("strace", "-f", "-c", "-U", "name,calls", "-o", "counts", *command)
        assert int(next(traced.stdout)) == messages
        assert traced.wait() == 0
        rows = (line.split() for line in (tmp_path / "counts").read_text().splitlines())
        calls = {name: int(count) for name, count in rows if count.isdigit()}
        print(f"{messages} messages: {calls}")
        return calls

    return count


def test_a_stream_makes_few_system_calls(calls_for):
    messages = 1_000_000
    calls = calls_for(messages, [64])
    assert calls["sendto"] < messages / 100
    assert calls["total"] < messages / 20


def test_small_messages_between_large_ones_are_batched(calls_for):
    # From 16 B to 64 KiB. At worst the two largest go alone, and each cuts a batch short.
    messages, sizes = 26_000, [16 << (5 * n % 13) for n in range(13)]
    calls = calls_for(messages, sizes)
    assert calls["sendto"] + calls["sendmsg"] < messages / 2
