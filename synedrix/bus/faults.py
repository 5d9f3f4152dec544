"""Going on without Redis, and saying so once."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from redis import exceptions

_log = logging.getLogger(__name__)
# A full Redis still answers reads, so a call that succeeds does not show that a fault is over.
_QUIET_SECONDS = 300
# Never the error's own text, which quotes the command and so a tenant's values.
_CAUSES = {
    exceptions.AuthenticationError: "refuses the password in SYNEDRIX_REDIS_URL",
    exceptions.NoPermissionError: "does not allow our user a command, key or channel",
    exceptions.OutOfMemoryError: "is full",
    exceptions.ReadOnlyError: "is read-only",
    exceptions.ResponseError: "refuses a command",
    Exception: "cannot be reached",
}


class Faults:
    def __init__(self) -> None:
        self.count = 0
        self._quiet_until: dict[str, float] = {}

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, OSError) as error:
            self.count += 1
            cause, now = next(text for kind, text in _CAUSES.items() if isinstance(error, kind)), time.monotonic()
            if now >= self._quiet_until.get(cause, now):
                _log.warning(
                    "Redis %s. Work goes on, but rate limits wait out their windows, and working notes are lost", cause
                )
            self._quiet_until[cause] = now + _QUIET_SECONDS
