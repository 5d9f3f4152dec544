"""A tool that lives in another process, and its address."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from synedrix.sdk.signatures import Signature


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
