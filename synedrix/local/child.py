"""One process of the stack: how to start it, and how to tell that it is ready."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pwd import struct_passwd
from typing import IO

from synedrix.domain.errors import Refused, SynedrixError, Unreachable
from synedrix.local.files import Layout, Log
from synedrix.local.processes import ProcessId

START_SECONDS = 120
_LOG_BYTES = 10 * 2**20
REFUSED = 2


@dataclass(frozen=True)
class Service:
    name: str
    command: Sequence[str | Path]
    env: Mapping[str, str]
    ready: Callable[[Log], bool] | None = None
    """None for a job, which is ready when it has exited with status 0."""
    cwd: Path | None = None
    account: struct_passwd | None = None
    before_start: Callable[[], None] | None = None
    loads_apps: bool = False


class Child:
    def __init__(self, service: Service, layout: Layout, stdin: int | IO[bytes] = subprocess.DEVNULL) -> None:
        if service.before_start:
            service.before_start()
        path = layout.log(service.name)
        if path.exists() and path.stat().st_size > _LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
        self.service = service
        self.log = Log(path)
        self.started = time.monotonic()
        self._ready = False
        account = service.account
        try:
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as output:
                self.process = subprocess.Popen(
                    service.command,
                    cwd=service.cwd,
                    env=service.env,
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    # Out of the terminal's reach, so that Ctrl-C cannot stop services in the wrong order.
                    start_new_session=True,
                    user=account.pw_uid if account else None,
                    group=account.pw_gid if account else None,
                    extra_groups=[] if account else None,
                )
        except OSError as error:
            raise Unreachable(f"{service.name} could not be started: {error}") from None
        self.id = ProcessId.of(self.process.pid)

    def exited(self) -> bool:
        if self.process.returncode is None and not self.id.alive():
            # Until it is reaped its pid cannot be reused, so this group can only be its own children.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        return self.process.returncode is not None

    def ready(self) -> bool:
        if self.service.ready is None:
            return self.exited() and self.process.returncode == 0
        self._ready = self._ready or self.service.ready(self.log)
        return self._ready

    def check_start(self) -> bool:
        """Whether it is ready. Raises if it never will be."""
        if self.exited() and (self.service.ready or self.process.returncode):
            raise self._failure()
        if self.ready():
            return True
        if time.monotonic() - self.started > START_SECONDS:
            raise Unreachable(self.log.explain(f"{self.service.name} was not ready after {START_SECONDS} seconds"))
        return False

    def refused_its_apps(self) -> bool:
        return self.service.loads_apps and self.exited() and self.process.returncode == REFUSED

    def _failure(self) -> SynedrixError:
        status = self.process.returncode
        ending = f"exit status {status}" if status >= 0 else f"signal {-status}"
        kind = Refused if self.refused_its_apps() else Unreachable
        return kind(self.log.explain(f"{self.service.name} failed to start ({ending})"))
