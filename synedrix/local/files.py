"""Where things are under a stack's home folder."""

import os
import tempfile
from pathlib import Path


class Layout:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.secrets = home / "secrets.json"
        self.ports = home / "ports.json"
        self.postgres = home / "postgres"
        self.temporal_db = home / "temporal.db"
        self.logs = home / "logs"
        self.lock = home / "control.lock"
        # Everything under `run` describes one life of the stack, and goes with it.
        self.run = home / "run"
        self.state = self.run / "state.json"
        self.failure = self.run / "failure.txt"
        self.claims = self.run / "claims"

    def log(self, service: str) -> Path:
        return self.logs / f"{service}.log"


def write_private(path: Path, text: str, *, durable: bool = False) -> None:
    """Replace a file in one step, so that no reader sees half of it. Its mode is 0600."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(text)
        if durable:
            draft.flush()
            os.fsync(draft.fileno())
    Path(draft.name).replace(path)


class Log:
    """What is appended to a log file from now on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._start = path.stat().st_size if path.exists() else 0

    def read(self) -> str:
        return self._bytes().decode(errors="replace")

    def take(self) -> str:
        """The whole lines that have not been taken yet."""
        data = self._bytes()
        lines = data[: data.rfind(b"\n") + 1]
        self._start += len(lines)
        return lines.decode(errors="replace")

    def explain(self, headline: str) -> str:
        tail = "".join(f"\n  {line}" for line in self.read().strip().splitlines()[-25:])
        return f"{headline}{':' if tail else '.'}{tail}\nIts log is {self.path}"

    def _bytes(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(self._start)
                return file.read()
        except FileNotFoundError:
            return b""
