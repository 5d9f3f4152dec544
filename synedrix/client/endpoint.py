"""Which server to talk to, and with which keys."""

import os
from dataclasses import dataclass, field
from typing import Literal, get_args

from synedrix.domain.errors import Unauthenticated, Unreachable
from synedrix.local import state

Duty = Literal["submitter", "reviewer", "console", "platform"]
"""The local stack has a key for each, so that one developer can both submit and approve."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    keys: dict[str, str] = field(repr=False)


def configured_url() -> str:
    return os.environ.get("SYNEDRIX_URL", "").strip().rstrip("/")


def configured_key() -> str:
    return os.environ.get("SYNEDRIX_API_KEY", "").strip()


def find_endpoint(url: str | None, api_key: str | None) -> Endpoint:
    """The arguments, else the environment, else the local stack, whose keys go to no other address."""
    url = url.rstrip("/") if url else configured_url()
    api_key = api_key or configured_key()
    if not (api_key.isascii() and api_key.isprintable()):
        raise Unauthenticated("The API key holds characters that no key has. Copy it again.")
    keys: dict[str, str] = dict.fromkeys(get_args(Duty), api_key) if api_key else {}
    if url and keys:
        return Endpoint(url, keys)
    stack = state.running()
    if stack and url in ("", stack.api_url):
        return Endpoint(stack.api_url, keys or stack.keys)
    if url:
        return Endpoint(url, keys)
    raise Unreachable(
        f"No local stack is up in {state.home()}. Start one with `synedrix up --detach`, "
        "or set SYNEDRIX_URL and SYNEDRIX_API_KEY."
    )
