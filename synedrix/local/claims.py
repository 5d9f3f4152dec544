"""Who needs the stack. It runs for as long as one claim's owner lives.

A claim is a file that names its owner, so it lapses by itself however the owner ends. A detached stack is one whose
supervisor owns a claim.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from uuid import uuid4

import msgspec

from synedrix.local.files import Layout, write_private
from synedrix.local.processes import ProcessId

UP = "up"
"""The name of the claim that `synedrix up` makes."""


@dataclass(frozen=True)
class Claim:
    name: str
    owner: ProcessId
    worker: ProcessId | None = None
    """An extra worker that must not outlive the owner or the stack."""

    def write(self, layout: Layout) -> None:
        write_private(layout.claims / f"{self.name}.json", json.dumps(asdict(self)))

    def release(self, layout: Layout) -> None:
        (layout.claims / f"{self.name}.json").unlink(missing_ok=True)


def own_claim(worker: ProcessId | None = None) -> Claim:
    return Claim(uuid4().hex, ProcessId.of(os.getpid()), worker)


def all_claims(layout: Layout) -> list[Claim]:
    claims = []
    for path in layout.claims.glob("*.json"):
        with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
            claims.append(msgspec.json.decode(path.read_bytes(), type=Claim))
    return claims


def live_claims(layout: Layout) -> list[Claim]:
    return [claim for claim in all_claims(layout) if claim.owner.alive()]
