"""An agent's checkpoints, as the bytes that are stored."""

from typing import Literal, NamedTuple


class Part(NamedTuple):
    kind: Literal["checkpoint", "value", "write"]
    id: str
    name: str
    position: int
    encoding: str
    data: bytes


class Stored(NamedTuple):
    thread_id: str
    namespace: str
    id: str
    encoding: str
    data: bytes
