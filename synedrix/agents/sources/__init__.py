"""Tools that live in another process, and the addresses that an air-gapped agent may reach."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from synedrix.executors.answers import TaskError
from synedrix.executors.context import Context
from synedrix.executors.signatures import Signature


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("the address must be an http or https URL")
        # The HTTP library's own complaint would quote the value, in an outcome.
        for name, value in self.headers.items():
            if not (isinstance(value, str) and re.fullmatch(r"([!-~]([ -~]*[!-~])?)?", value)):
                raise ValueError(f"the header {name} must be printable ASCII, with no space or line break at its ends")


class Source(Protocol):
    protocol: Literal["mcp", "a2a"]
    signature: Signature
    # None for a program on this machine.
    url: str | None

    async def call(self, /, **input: Any) -> Any: ...

    async def describe(self) -> tuple[str, dict[str, Any]]:
        """What the other side says that it does, and the schema of its input."""


def is_air_gapped(ctx: Context) -> bool:
    if not (seat := ctx._seat):
        return False
    invocation = seat.work.invocation
    return "air-gapped" in (seat.runner.settings.deployment_mode, invocation and invocation.deployment_mode)


def may_reach(ctx: Context, url: str) -> bool:
    if not (ctx._seat and is_air_gapped(ctx)):
        return True
    return urlsplit(url).hostname in {host.lower() for host in ctx._seat.runner.settings.local_hosts}


def check_reach(ctx: Context, what: str, url: str | None) -> None:
    if url is not None and not may_reach(ctx, url):
        where = (
            f'is at "{host}", which is not in SYNEDRIX_LOCAL_HOSTS'
            if (host := urlsplit(url).hostname)
            else "has no address that can be checked"
        )
        raise TaskError("AIR_GAP_VIOLATION", f"this work is air-gapped, and {what} {where}")


def left_out(what: str, *details: str | None) -> str:
    """Stands in an answer's text for a part that is not text."""
    return f"[left out: {', '.join(filter(None, (what, *details)))}]"


def unreachable(what: str, error: BaseException) -> TaskError:
    """For a failure before anything was asked. Only its type is told, as its text may hold an address with a key."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return TaskError("unreachable", f"{what} cannot be reached ({type(error).__name__})", retryable=True)
