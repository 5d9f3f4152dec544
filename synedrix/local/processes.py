"""Naming a process so that a recycled pid is never mistaken for it, and ending it."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

_KILL_SECONDS = 5


@dataclass(frozen=True)
class ProcessId:
    pid: int
    started: str

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, _start_time(pid) or "gone")

    def alive(self) -> bool:
        if _start_time(self.pid) != self.started:
            return False
        try:
            process = psutil.Process(self.pid)
            # The first thread turns zombie while the others still hold the ports and files.
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        except psutil.Error:
            return False

    def send(self, signum: int) -> None:
        if self.alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signum)

    def descendants(self) -> list["ProcessId"]:
        with suppress(psutil.Error):
            if self.alive():
                return [ProcessId.of(child.pid) for child in psutil.Process(self.pid).children(recursive=True)]
        return []


def _start_time(pid: int) -> str | None:
    try:
        if sys.platform == "linux":
            # Ticks since boot. psutil's figure is wall-clock time, which moves when the clock is set.
            ticks = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19]
            return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}+{int(ticks)}"
        return str(psutil.Process(pid).create_time())
    except (OSError, IndexError, psutil.Error):
        return None


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def end(processes: Iterable[ProcessId], grace: float, signum: int = signal.SIGTERM) -> None:
    """Ask processes to stop, then kill whatever is left of them and their descendants."""
    asked = [process for process in processes if process.alive()]
    # Collected first, because a child cannot be traced to a parent that has exited.
    family = [*asked, *(child for process in asked for child in process.descendants())]
    for process in asked:
        process.send(signum)
        process.send(signal.SIGCONT)
    wait_for(lambda: not any(process.alive() for process in asked), grace)
    family += [child for process in asked for child in process.descendants()]
    for process in family:
        process.send(signal.SIGKILL)
    wait_for(lambda: not any(process.alive() for process in family), _KILL_SECONDS)
