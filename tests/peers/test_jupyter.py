"""The example echo kernel, started and questioned by jupyter_client."""

import json

import pytest
from conftest import PATIENCE
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.session import Session


@pytest.fixture(params=["tcp", "ipc"])
def manager(request, build, tmp_path):
    program = build("-p", "zmtp-mio", "--example", "jupyter_kernel")
    (tmp_path / "echo").mkdir()
    spec = {"argv": [program, "{connection_file}"], "display_name": "Echo", "language": "text"}
    (tmp_path / "echo/kernel.json").write_text(json.dumps(spec))
    manager = KernelManager(
        kernel_name="echo",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(tmp_path)]),
        connection_file=str(tmp_path / "connection.json"),
        transport=request.param,
        ip="127.0.0.1" if request.param == "tcp" else str(tmp_path / "k"),
    )
    manager.start_kernel()
    yield manager
    manager.shutdown_kernel(now=True)


@pytest.fixture
def client(manager):
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(PATIENCE)
    yield client
    client.stop_channels()


def execute(client, code):
    """Returns the reply's content, and the text of the outputs up to the idle status."""
    published = []
    reply = client.execute_interactive(code, timeout=PATIENCE, output_hook=published.append)
    return reply["content"], [m["content"]["text"] for m in published if m["msg_type"] == "stream"]


def test_cells_are_echoed(client):
    assert client.kernel_info(reply=True, timeout=PATIENCE)["content"]["implementation"] == "echo"
    for count, code in enumerate(["hello", 'two\n"lines" \\ é \U0001f980', "x" * 3_000_000], 1):
        reply, outputs = execute(client, code)
        assert (reply["status"], reply["execution_count"], outputs) == ("ok", count, [code])


def test_the_heartbeat_is_echoed(manager):
    with manager.connect_hb() as heart:
        heart.send(b"ping")
        assert heart.poll(PATIENCE * 1000) and heart.recv() == b"ping"


def test_a_wrongly_signed_or_malformed_request_is_ignored(client):
    shell = client.shell_channel.socket
    Session(key=b"another key").send(shell, "execute_request", {"code": "forged"})
    shell.send_multipart([b"<IDS|MSG>", b"too short"])
    reply, outputs = execute(client, "genuine")
    assert (reply["execution_count"], outputs) == (1, ["genuine"])


def test_the_kernel_answers_a_shutdown_and_exits(manager, client):
    assert client.shutdown(reply=True, timeout=PATIENCE)["content"] == {"status": "ok", "restart": False}
    assert manager.provisioner.process.wait(PATIENCE) == 0
