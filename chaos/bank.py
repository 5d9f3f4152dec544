"""The outside world: a payment service that counts, on loopback."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

# An account, and the name of an entry in it.
Entry = tuple[str, str]
Moment = Literal["screen", "pay", "wire"]


class Bank:
    def __init__(self) -> None:
        self.url = ""
        self.charges: dict[Entry, list[int]] = defaultdict(list)
        # Each account's entries, in the order in which they were made.
        self.statements: dict[str, list[str]] = defaultdict(list)
        self.refused: set[Entry] = set()
        # A call for one of these is in flight from when it has arrived until its event is set.
        self.held: dict[Entry, threading.Event] = {}
        self.arrived: set[Entry] = set()
        self.unapproved: list[Entry] = []
        self.approved: set[Entry] = set()
        # Each is called once, with the pid of the next worker to do that, before the worker has its answer.
        self.traps: dict[Moment, Callable[[int], None]] = {}
        self._keys: set[str] = set()
        self._void_up_to: dict[Entry, float] = {}
        self._lock = threading.Lock()

    def investigate(self, payment: Entry, attempt: float) -> bool:
        """What a careful person does before `resolve`: stop this attempt's charge if it has not come yet, then look."""
        with self._lock:
            self._void_up_to[payment] = attempt
            return bool(self.charges.get(payment))

    def handle(self, path: str, body: dict[str, Any]) -> bool:
        if path == "/screen":
            self._spring("screen", body["pid"])
            return True
        payment = (body["account"], body["entry"])
        if release := self.held.get(payment):
            self.arrived.add(payment)
            release.wait()
        with self._lock:
            if payment in self.refused or body["attempt"] <= self._void_up_to.get(payment, 0):
                return False
            if body["needs_approval"] and payment not in self.approved:
                self.unapproved.append(payment)
            if body["key"] not in self._keys:
                self.charges[payment].append(body["amount"])
                self.statements[body["account"]].append(body["entry"])
                self._keys |= {body["key"]} - {None}
            self._spring("pay" if body["key"] else "wire", body["pid"])
            return True

    def _spring(self, moment: Moment, pid: int) -> None:
        if trap := self.traps.pop(moment, None):
            trap(pid)


@contextmanager
def open_bank() -> Iterator[Bank]:
    bank = Bank()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            # Its caller may be killed at any point.
            with suppress(OSError, ValueError, TypeError):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                self.send_response(204 if bank.handle(self.path, body) else 409)
                self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        bank.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield bank
        finally:
            server.shutdown()
