"""Any build of libzmq, loaded through ctypes and driven by tests/examples/peer_scenario.rs."""

import ctypes
import struct
from ctypes import c_char_p, c_int, c_size_t, c_void_p

import zmq  # Only for its constants, which are the same in every version.

SIGNATURES = {
    "ctx_new": (c_void_p,),
    "ctx_term": (c_int, c_void_p),
    "socket": (c_void_p, c_void_p, c_int),
    "close": (c_int, c_void_p),
    "bind": (c_int, c_void_p, c_char_p),
    "connect": (c_int, c_void_p, c_char_p),
    "setsockopt": (c_int, c_void_p, c_int, c_char_p, c_size_t),
    "getsockopt": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "send": (c_int, c_void_p, c_char_p, c_size_t, c_int),
    "recv": (c_int, c_void_p, c_void_p, c_size_t, c_int),
}


class Libzmq:
    """One context. Each do_ method is a call that the scenario can make."""

    def __init__(self, path):
        self._library = ctypes.CDLL(path, use_errno=True)
        self._context = self._call("ctx_new")
        self._sockets = set()
        self._buffer = ctypes.create_string_buffer(1 << 20)

    def version(self):
        parts = c_int(), c_int(), c_int()
        self._library.zmq_version(*map(ctypes.byref, parts))
        return tuple(part.value for part in parts)

    def serve(self, calls, answers):
        """Makes the calls that arrive on one pipe, until it ends, and answers on the other."""
        while header := calls.read(4):
            lengths = (struct.unpack("!I", calls.read(4))[0] for _ in range(*struct.unpack("!I", header)))
            name, *arguments = map(calls.read, lengths)
            frames = getattr(self, "do_" + name.decode())(*arguments) or []
            answers.write(struct.pack("!I", len(frames)))
            answers.writelines(struct.pack("!I", len(frame)) + frame for frame in frames)
            answers.flush()

    def end(self):
        for socket in list(self._sockets):
            self.do_close(socket)
        self._call("ctx_term", self._context)

    def do_open(self, socket_type):
        socket = b"%d" % self._call("socket", self._context, getattr(zmq, socket_type.decode()))
        self._sockets.add(socket)
        self.do_set(socket, b"LINGER", struct.pack("i", 0))
        self.do_set(socket, b"SNDTIMEO", struct.pack("i", 30_000))
        return [socket]

    def do_close(self, socket):
        self._sockets.remove(socket)
        self._call("close", int(socket))

    def do_set(self, socket, option, value):
        self._call("setsockopt", int(socket), getattr(zmq, option.decode()), value, len(value))

    def do_bind(self, socket, endpoint):
        self._call("bind", int(socket), endpoint)
        return [self._get(socket, zmq.LAST_ENDPOINT, ctypes.create_string_buffer(256))]

    def do_connect(self, socket, endpoint):
        self._call("connect", int(socket), endpoint)

    def do_send(self, socket, *frames):
        for number, frame in enumerate(frames, 1):
            self._call("send", int(socket), frame, len(frame), zmq.SNDMORE * (number < len(frames)))

    def do_recv(self, socket, timeout):
        """Answers with no frames if the time runs out."""
        self.do_set(socket, b"RCVTIMEO", struct.pack("i", int(timeout)))
        try:
            frames = [self._recv_frame(socket)]
        except BlockingIOError:
            return []
        while self._get(socket, zmq.RCVMORE, c_int()):
            frames.append(self._recv_frame(socket))
        return frames

    def _recv_frame(self, socket):
        length = self._call("recv", int(socket), self._buffer, len(self._buffer), 0)
        return self._buffer[:length]

    def _get(self, socket, option, value):
        size = c_size_t(ctypes.sizeof(value))
        self._call("getsockopt", int(socket), option, ctypes.byref(value), ctypes.byref(size))
        return value.value

    def _call(self, name, *arguments):
        function = getattr(self._library, "zmq_" + name)
        function.restype, *argument_types = SIGNATURES[name]
        function.argtypes = argument_types
        if (result := function(*arguments)) in (-1, None):
            raise OSError(ctypes.get_errno(), f"zmq_{name} failed")
        return result
