"""Our four operators against Tenzir's four.

Tenzir 6.20 does not keep the order of messages, drops them under load and at the start, and fails
on messages of two frames. So these tests compare sets, at a gentle pace.
"""

import json
import socket

import pytest

EVENTS = [{"kind": "alert" if n % 2 else "metric", "n": n, "text": f'é "{n}"'} for n in range(20)]
ALERTS = [event for event in EVENTS if event["kind"] == "alert"]


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def by_number(events):
    return sorted(events, key=lambda event: event["n"])


@pytest.fixture
def pair(ops, spawn):
    """Starts one of our operators, and a pipeline whose URL is the same endpoint."""
    with socket.socket() as reserved:
        # Tenzir cannot say which port it took. This keeps one for it, without listening on it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))

        def start(operator, flags, pipeline):
            binds = operator in ("serve", "accept")
            endpoint = "tcp://127.0.0.1:*" if binds else "tcp://%s:%d" % reserved.getsockname()
            ours = ops(operator, endpoint, *flags)
            url = json.dumps(ours.endpoint() if binds else endpoint)
            return ours, spawn("tenzir", pipeline.replace("URL", url))

        yield start


@pytest.mark.parametrize("encoding", ["ndjson", "json"])
@pytest.mark.parametrize("ours, theirs", [("serve", "from_zmq"), ("to", "accept_zmq")])
def test_tenzir_reads_our_stream(pair, ours, theirs, encoding):
    pipeline = f'{theirs} URL, prefix="alert/" {{ read_json }} | write_ndjson'
    sender, tenzir = pair(ours, ["--prefix", "{kind}/", "--encoding", encoding], pipeline)
    sender.write(lines(EVENTS))
    assert by_number(json.loads(next(tenzir.stdout)) for _ in ALERTS) == ALERTS
    assert sender.wait() == 0


@pytest.mark.parametrize("encoding", ["ndjson", "json"])
@pytest.mark.parametrize("ours, theirs", [("from", "serve_zmq"), ("accept", "to_zmq")])
def test_we_read_tenzirs_stream(pair, ours, theirs, encoding):
    # Even with its monitor Tenzir may send before the subscription arrives, so it repeats itself.
    source = f"every 200ms {{ from {', '.join(json.dumps(e, ensure_ascii=False) for e in EVENTS)} }}"
    pipeline = f'{source} | {theirs} URL, encoding="{encoding}", prefix=f"{{kind}}/", monitor=true'
    receiver, _ = pair(ours, ["--prefix", "alert/", "--read", "json"], pipeline)
    seen = {}
    while len(seen) < len(ALERTS):
        event = json.loads(next(receiver.stdout))
        seen[event["n"]] = event
    assert by_number(seen.values()) == ALERTS


def test_the_json_encoding_is_tenzirs_byte_for_byte(pair, ops):
    event = '{"a":1,"b":[],"c":{"d":[true,null,{"e":"x"}]},"f":{}}'
    pipeline = f'every 200ms {{ from {event} }} | to_zmq URL, encoding="json", monitor=true'
    theirs, _ = pair("accept", ["--count", "1"], pipeline)
    ours = ops("accept", "tcp://127.0.0.1:*", "--count", "1")
    ops("to", ours.endpoint(), "--encoding", "json").write(event + "\n")
    assert next(ours.stdout) == next(theirs.stdout)


@pytest.mark.parametrize(
    "reader, line",
    [
        ("lines", 'a "line"'),
        ("syslog", "<38>Mar  7 09:15:02 web1 sshd[812]: Accepted key for bob"),
        ("syslog", "Mar 17 09:15:02 web1 cron: no priority"),
        ("syslog", '<134>1 2025-03-07T09:15:02.123456Z web1 api 77 REQ [http@1 path="/"] served ok'),
        ("syslog", "not syslog"),
    ],
)
def test_both_read_a_line_alike(pair, ops, reader, line):
    pipeline = f"from_zmq URL {{ read_{reader} }} | write_ndjson"
    sender, tenzir = pair("serve", ["--encoding", "raw", "--subscribers", "2"], pipeline)
    ours = ops("from", sender.stderr.seen[0].split()[-1], "--read", reader)
    sender.write(line + "\n")
    assert json.loads(next(ours.stdout)) == json.loads(next(tenzir.stdout))
