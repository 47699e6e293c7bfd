"""The command against pyzmq, in the framings of nsyslog and rekuiper and under CURVE."""

import json
import os
import pty
import subprocess

import pytest
import zmq
import zmq.auth
from conftest import ANY_PORT

EVENTS = [{"device": f"d{n % 3}", "n": n} for n in range(1000)]


def join(ops, socket, operator, *flags):
    """Starts an operator, with the pyzmq socket on its other side."""
    if operator in ("serve", "accept"):
        process = ops(operator, ANY_PORT, *flags)
        socket.connect(process.endpoint())
        return process
    socket.bind(ANY_PORT)
    return ops(operator, socket.last_endpoint.decode(), *flags)


@pytest.mark.parametrize("operator", ["serve", "to"])
@pytest.mark.parametrize("mode, kind", [("pub", zmq.SUB), ("push", zmq.PULL)])
def test_pyzmq_gets_topic_frames(ops, context, tmp_path, operator, mode, kind):
    (tmp_path / "events.json").write_text(json.dumps(EVENTS, indent=2))
    with context.socket(kind) as peer:
        if kind == zmq.SUB:
            peer.subscribe("")
        sender = join(ops, peer, operator, "--mode", mode, "--topic", "t/{{.device}}", "--input", "events.json")
        for event in EVENTS:
            topic, payload = peer.recv_multipart()
            assert (topic.decode(), json.loads(payload)) == (f"t/{event['device']}", event)
        assert sender.wait() == 0


@pytest.mark.parametrize("operator", ["from", "accept"])
def test_we_read_both_framings_from_pyzmq(ops, context, operator):
    with context.socket(zmq.XPUB) as peer:
        peer.sndhwm = 0
        receiver = join(ops, peer, operator, "--channel", "d?", "--read", "json", "--count", len(EVENTS))
        assert peer.recv() == b"\x01d"
        for event in EVENTS:
            frames = [event["device"].encode(), json.dumps(event).encode()]
            peer.send_multipart(frames if event["n"] % 2 else [b" ".join(frames)])
        assert list(map(json.loads, receiver.stdout)) == EVENTS
        assert receiver.wait() == 0


@pytest.mark.parametrize("role", ["server", "client"])
def test_key_files_and_curve_work_both_ways(ops, context, tmp_path, role):
    assert ops("keygen", "ours").wait() == 0
    public, secret = zmq.auth.create_certificates(tmp_path, "theirs")
    with context.socket(zmq.PULL) as peer:
        peer.curve_publickey, peer.curve_secretkey = zmq.auth.load_certificate(secret)
        if role == "server":
            peer.curve_serverkey = zmq.auth.load_certificate(tmp_path / "ours.key")[0]
        else:
            peer.curve_server = True
        trust = "--curve-allow" if role == "server" else "--curve-server"
        sender = join(ops, peer, "serve", "--mode", "push", "--curve-key", "ours.key_secret", trust, public)
        sender.write('{"a":1}\n')
        assert peer.recv_json() == {"a": 1}
        assert sender.wait() == 0


def test_a_terminal_shows_live_counts(build, context):
    screen, terminal = pty.openpty()
    with context.socket(zmq.PUSH) as peer:
        peer.bind(ANY_PORT)
        program = build("-p", "zmq-ops", "--bin", "zmq-ops")
        argv = [program, "from", peer.last_endpoint, "--mode", "pull", "--timeout", "60s"]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=terminal) as process:
            os.close(terminal)
            peer.send(b"a")
            peer.send(b"b")
            shown = b""
            while b"\r\x1b[K2 events, " not in shown:
                shown += os.read(screen, 4096)
            process.terminate()
    os.close(screen)
    assert process.returncode == 0


def test_the_examples_run(spawn, build):
    demo, publish, subscribe = (build("-p", "zmq-ops", "--example", name) for name in ("demo", "publish", "subscribe"))
    demo = spawn(demo)
    assert [json.loads(line)["host"] for line in demo.stdout] == ["web1", "db2", "web3"]
    publisher = spawn(publish, ANY_PORT)
    subscriber = spawn(subscribe, publisher.stdout.until(r"tcp://\S+")[0])
    subscriber.stdout.until("pump: 73.5")
    assert [demo.wait(), publisher.wait(), subscriber.wait()] == [0, 0, 0]
    subscriber.stdout.until("10 events received")
