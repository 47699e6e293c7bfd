"""A steady stream pays for system calls by the batch. This needs strace."""

import pytest


@pytest.mark.parametrize("endpoint", ["tcp://127.0.0.1:*", "ipc://*"])
def test_a_stream_makes_few_system_calls(spawn, build, tmp_path, endpoint):
    stream = build("-p", "zmtp-tests", "--bin", "stream", "--profile", "test")
    traced = spawn("strace", "-f", "-c", "-U", "name,calls", "-o", "counts", stream, endpoint)
    messages = int(next(traced.stdout))
    assert traced.wait() == 0
    rows = (line.split() for line in (tmp_path / "counts").read_text().splitlines())
    calls = {name: int(count) for name, count in rows if count.isdigit()}
    print(f"{messages} messages: {calls}")
    assert calls["sendto"] < messages / 100
    assert calls["total"] < messages / 20
