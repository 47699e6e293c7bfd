"""Measures events a second and peak memory, from a sender's input file to a receiver's output.

Each row is two processes over loopback TCP, with both files in memory. The clock runs from the
receiver's first output to its last, for the events after that first output, so that start-up counts
for nobody. Rows are interleaved, and
the median of the rounds is shown. Output lines are counted: for zmq-ops a short count is an error.
"""

import argparse
import base64
import contextlib
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

SMALL, LARGE = 190, 100_000
SENTENCE = ("connection reset by peer while reading the response " * 2)[:99] + '"'
PREFIX = ("--prefix", "alerts/")
JSON = ("--read", "json")
TEMPLATE = '{"dev":"{{.host}}","val":{{.load}},"time":{{.ts}},"text":"{{.text}}"}'
LOGIC = (
    '{"dev":"{{.host | upper}}","state":"{{if gt .load 0.7}}hot{{else}}ok{{end}}",'
    '"load":{{printf "%.1f" .load}},"text":{{json .text}}}'
)
RANGE = '[{{range $i, $e := .}}{{if $i}},{{end}}{"dev":"{{$e.host}}","text":"{{$e.text}}"}{{end}}]'

# The name, the input, and the flags of `serve` and of `from`. The first is the plain rate.
CASES = [
    ("plain: `ndjson` into `json`", "json", PREFIX, PREFIX + JSON),
    ("`--read ndjson`", "json", PREFIX, (*PREFIX, "--read", "ndjson")),
    ("`--read blob`", "json", PREFIX, PREFIX),
    ("`--read lines`", "json", PREFIX, (*PREFIX, "--read", "lines")),
    ("`raw` into `raw`", "json", ("--encoding", "raw"), ("--read", "raw")),
    ("`--read syslog`, RFC 3164", "bsd", ("--encoding", "raw"), ("--read", "syslog")),
    ("`--read syslog`, RFC 5424", "syslog", ("--encoding", "raw"), ("--read", "syslog")),
    ("`--envelope`, text", "json", ("--topic", "logs_web"), ("--channel", "logs_*", "--envelope")),
    ("`--envelope --read json`", "json", ("--topic", "logs_web"), ("--channel", "logs_*", "--envelope", *JSON)),
    ("input with spaces", "spaced", PREFIX, PREFIX + JSON),
    ("`--encoding json`", "json", ("--encoding", "json"), JSON),
    ("`--encoding blob`", "blob", ("--encoding", "blob"), JSON),
    ("`--mode push`", "json", ("--mode", "push"), ("--mode", "pull", *JSON)),
    ("`--prefix '{kind}/'`", "json", ("--prefix", "{kind}/"), ("--prefix", "alert/", *JSON)),
    ("`--topic 't/{{.host}}'`", "json", ("--topic", "t/{{.host}}"), JSON),
    ("data template: 4 fields", "json", ("--data-template", TEMPLATE), JSON),
    ("data template: `if`, `printf`, functions", "json", ("--data-template", LOGIC), JSON),
    ("`--batch 1000`", "json", ("--batch", "1000"), JSON),
    ("`--batch 1000`, `range` template", "json", ("--batch", "1000", "--data-template", RANGE), JSON),
]


def record(kind, n, size):
    """One line of about `size` bytes. A large one is mostly text, with a quote every 100 bytes."""
    event = {
        "ts": 1700000000123 + n,
        "host": f"web{n % 50}",
        "load": n % 100 / 100,
        "src": {"ip": f"10.0.{n % 250}.17", "port": 40000 + n},
        "tags": ["prod", "eu-west"],
        "ok": n % 7 > 0,
        "text": "",
        "kind": "alert",
    }
    header = {
        "bsd": f"<38>Mar  7 09:15:02 web{n % 50} sshd[{n}]: ",
        "syslog": f'<134>1 2025-03-07T09:15:02.123456Z web{n % 50} api {n} REQ [http@1 status="200" path="/a"] ',
    }.get(kind)
    room = size - len(header or json.dumps(event, separators=(",", ":")))
    event["text"] = (SENTENCE * (room // 100 + 1))[:room]
    if header:
        return header + event["text"]
    line = json.dumps(event, separators=None if kind == "spaced" else (",", ":"))
    return json.dumps({"message": base64.b64encode(line.encode()).decode()}, separators=(",", ":")) if kind == "blob" else line


class Bench:
    def __init__(self, command, folder):
        self.command, self.folder = command, Path(folder)

    def input(self, kind, size, count):
        """A file of `count` events, which is a multiple of 1,000."""
        path = self.folder / f"{kind}-{size}-{count}"
        if not path.exists():
            lines = [record("json" if kind == "bundle" else kind, n, size) + "\n" for n in range(1000)]
            if kind == "bundle":
                lines = [json.dumps({"message": base64.b64encode("".join(lines).encode()).decode()}) + "\n"]
            with path.open("w") as out:
                out.writelines(["".join(lines)] * (count // 1000))
        return path

    def ours(self, kind, size, count, send, receive, repeat=1):
        """`repeat` gives the input several times over, through `cat`."""
        path, count = self.input(kind, size, count), count * repeat
        sender = [self.command, "serve", "-q", "URL", *send]
        sender = [*sender, "--input", path] if repeat == 1 else sender
        feed = subprocess.Popen(["cat", *[path] * repeat], stdout=subprocess.PIPE).stdout if repeat > 1 else None
        result = self.run(sender, [self.command, "from", "-q", "URL", *receive, "--count", count], count, feed)
        if result["share"] != 1:
            raise SystemExit(f"only {result['share']:%} arrived with {send} and {receive}")
        return result

    def tenzir_pair(self, count):
        source = f'from_file "{self.input("json", SMALL, count)}" {{ read_ndjson }}'
        sender = f'{source} | serve_zmq "URL", encoding="ndjson", prefix="alerts/", monitor=true'
        return self.run(["tenzir", sender], ["tenzir", 'from_zmq "URL", prefix="alerts/" { read_json } | write_ndjson'], count)

    def tenzir_bundles(self, count, reader):
        """Tenzir cannot send 1,000 events a message, so zmq-ops feeds it, without loss."""
        sender = [self.command, "serve", "-q", "URL", "--encoding", "blob", "--input", self.input("bundle", SMALL, count)]
        return self.run(sender, ["tenzir", f'from_zmq "URL" {{ {reader} }} | write_ndjson'], count)

    def run(self, sender, receiver, count, stdin=None):
        output, peaks = self.folder / "output", [self.folder / "sender", self.folder / "receiver"]
        log = subprocess.DEVNULL if receiver[0] == "tenzir" else None  # It comments on being stopped.
        with socket.socket() as reserved, output.open("w+b") as out, contextlib.ExitStack() as stack:
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            url = "tcp://%s:%d" % reserved.getsockname()
            for argv, peak, stdout in zip((sender, receiver), peaks, (subprocess.DEVNULL, out)):
                argv = ["time", "-q", "-f", "%M", "-o", peak, *(str(arg).replace("URL", url) for arg in argv)]
                process = subprocess.Popen(argv, stdin=stdin, stdout=stdout, stderr=log, cwd=self.folder, start_new_session=True)
                stack.callback(end, process)
            seconds, untimed = watch(out, process)
            stack.close()
            lines, untimed = count_lines(out, output.stat().st_size), count_lines(out, untimed)
        output.unlink()
        megabytes = [int(peak.read_text()) * 1024 / 1e6 for peak in peaks]
        return {"rate": (lines - untimed) / seconds, "share": lines / count, "sender": megabytes[0], "receiver": megabytes[1]}


def count_lines(out, size):
    """The lines in the first `size` bytes."""
    return sum(os.pread(out.fileno(), min(size - at, 1 << 20), at).count(b"\n") for at in range(0, size, 1 << 20))


def watch(out, receiver):
    """The seconds for which `out` grows, and its size at the start of them.

    It is done when the receiver exits or falls silent.
    """
    size, first, last = 0, None, time.perf_counter()
    while True:
        exited, now = receiver.poll() is not None, time.perf_counter()
        if (grown := os.fstat(out.fileno()).st_size) > size:
            size, first, last = grown, first or (now, grown), now
        if exited or now - last > (2 if first else 30):
            if first is None or first[1] == size:
                raise SystemExit(f"too little output to time from {receiver.args}")
            return last - first[0], first[1]
        time.sleep(0.005)


def end(process):
    """GNU time ignores SIGINT only while its child runs, so one that is ending is left to report."""
    while True:
        try:
            return process.wait(0.5)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGINT)


def measure(runs, rounds):
    """For each run: the median rate and share of events delivered, and the highest peaks."""
    results = zip(*([run() for run in runs] for _ in range(rounds)))
    summaries = {"rate": statistics.median, "share": statistics.median, "sender": max, "receiver": max}
    return [{key: summary(r[key] for r in each) for key, summary in summaries.items()} for each in results]


def table(heading, rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def memory(result):
    return f"{result['sender']:.0f}, {result['receiver']:.0f}"


def against_tenzir(bench, args):
    plain = partial(bench.ours, "json", SMALL, 1_000_000, *CASES[0][2:])
    runs = {
        "zmq-ops, one event a message": plain,
        "the same, ten times the input, through a pipe": partial(plain, repeat=10),
        "Tenzir, one event a message": partial(bench.tenzir_pair, 12_000),
        "Tenzir's `read_json`, 1,000 events a message": partial(bench.tenzir_bundles, 500_000, "read_json"),
        "Tenzir's `read_ndjson`, 1,000 events a message": partial(bench.tenzir_bundles, 500_000, "read_ndjson"),
    }
    results = measure(runs.values(), args.rounds)
    rows = [
        [name, f"{r['rate']:,.0f}", f"{results[0]['rate'] / r['rate']:,.1f}x", f"{r['share']:.0%}", memory(r)]
        for name, r in zip(runs, results)
    ]
    table(["", "events/s", "first row's lead", "delivered", "peak MB: sender, receiver"], rows)


def cases(bench, args, size, count):
    chosen = [CASES[0], *(case for case in CASES[1:] if re.search(args.only, case[0]))]
    results = measure([partial(bench.ours, kind, size, count, *flags) for _, kind, *flags in chosen], args.rounds)
    rows = [
        [name, f"{r['rate']:,.0f}", f"{r['rate'] / results[0]['rate']:.2f}", memory(r)]
        for (name, *_), r in zip(chosen, results)
    ]
    table([f"Events of {size:,} B", "events/s", "of plain", "peak MB: sender, receiver"], rows)


TABLES = {
    "tenzir": against_tenzir,
    "small": partial(cases, size=SMALL, count=1_000_000),
    "large": partial(cases, size=LARGE, count=4000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", required=True, help="the zmq-ops to measure")
    parser.add_argument("--table", action="append", choices=TABLES, help="repeatable; default: all")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows of `small` and `large` to run")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for name in args.table or TABLES:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            TABLES[name](Bench(os.path.abspath(args.command), folder), args)
