"""The library against a libzmq that speaks only ZMTP 3.0 and one that speaks 3.1, both with CURVE.

The scenarios are those of tests/src/scenario.rs. A mechanism is named for our role in it.
"""

import os
import subprocess

import pytest
import zmq.auth
from libzmq import Libzmq
from zmq.backend.cython import _zmq

PLAIN = ["plain-server", "plain-client"]
CURVE = ["curve-server", "curve-client"]
SCENARIOS = {
    "conversations": ["null", *PLAIN, *CURVE],
    "wrong-types": ["null"],
    "our-heartbeats": ["null", *PLAIN, *CURVE],
    "their-heartbeats": ["null", *PLAIN, *CURVE],
    "time-to-live": ["null", *CURVE],
    "stranger": PLAIN + CURVE,
    "no-fallback": PLAIN + CURVE,
    "wrong-server-key": CURVE,
}


@pytest.fixture
def libzmq(zmtp):
    if zmtp == "3.0":
        library = Libzmq(os.environ["LIBZMQ_4_2_5"])
        assert library.version() == (4, 2, 5)
    else:
        library = Libzmq(_zmq.__file__)  # pyzmq's extension, which links its own libzmq.
        assert library.version() >= (4, 3, 3)
    yield library
    library.end()


@pytest.fixture
def run(build, libzmq):
    program = build("-p", "zmtp-tests", "--example", "peer_scenario")

    def run(*arguments):
        with subprocess.Popen([program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ours:
            libzmq.serve(ours.stdout, ours.stdin)
        assert ours.returncode == 0

    return run


@pytest.mark.parametrize("zmtp", ["3.0", "3.1"])
@pytest.mark.parametrize("scenario, mechanism", [(s, m) for s, mechanisms in SCENARIOS.items() for m in mechanisms])
def test_scenario(run, zmtp, scenario, mechanism):
    if (zmtp, scenario) == ("3.0", "their-heartbeats"):
        # That version's REQ hangs up on the PONG that it asked for, even from its own ROUTER.
        scenario += "-without-req"
    run(scenario, mechanism)


@pytest.mark.parametrize("zmtp", ["3.1"])
@pytest.mark.parametrize("metadata", [None, {"name": "Zoë", "role": "a = b # c"}])
def test_certificates_go_both_ways(run, tmp_path, metadata):
    """We read pyzmq's files and write the key out again; pyzmq reads the same key from ours."""
    for attempt in range(20):  # Z85 has characters that mean something in these files.
        public, secret = zmq.auth.create_certificates(tmp_path, f"theirs{attempt}", metadata)
        run("key-files", "null", secret, public, tmp_path / f"ours{attempt}")
        assert zmq.auth.load_certificate(tmp_path / f"ours{attempt}.key") == zmq.auth.load_certificate(public)
        assert zmq.auth.load_certificate(tmp_path / f"ours{attempt}.key_secret") == zmq.auth.load_certificate(secret)
