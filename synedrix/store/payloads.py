"""Reading content back into the records that refer to it."""

import re
from collections.abc import Collection, Iterable, Mapping

from synedrix.domain.values import Json, decode, to_text
from synedrix.domain.values.payloads import LARGE, SMALL, Payloads
from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("payloads")
# A whole JSON string. Within a longer one, the closing quote would have a backslash before it.
_REFERENCE = re.compile(r'"\\u000([12]g[0-9a-f]+-[0-9a-f]{64})"')
_MARKS = {"1": SMALL, "2": LARGE}
Found = dict[str, tuple[str, list[str] | None]]


def is_reference(value: Json) -> bool:
    return isinstance(value, str) and value[:1] in (SMALL, LARGE)


def references(text: str) -> set[str]:
    return {_MARKS[found[0]] + found[1:] for found in _REFERENCE.findall(text)}


async def fetch(tx: Transaction, wanted: Collection[str], held: Collection[str] = ()) -> Found:
    """These payloads and their parts, but for those that are `held` already."""
    found: Found = {}
    while wanted := {name for name in wanted if name not in found and name not in held}:
        rows = await tx.connection.fetch(_SQL["fetch"], tx.tenant_id, list(wanted))
        found |= {name: (text, parts) for name, text, parts in rows}
        wanted = [part for row in rows for part in row["parts"] or ()]
    return found


def spliced(text: str, found: Found) -> str:
    """JSON with each reference replaced by its value. One that was not found, as after an erasure, stays."""
    pieces: list[str] = []

    def add(text: str, within: Collection[str]) -> None:
        split = _REFERENCE.split(text)
        pieces.append(split[0])
        for written, after in zip(split[1::2], split[2::2], strict=True):
            if (name := _MARKS[written[0]] + written[1:]) not in within or name not in found:
                pieces.append(to_text(name))
            elif parts := found[name][1]:
                add(found[name][0], set(parts))
            else:
                pieces.append(found[name][0])
            pieces.append(after)

    add(text, found)
    return "".join(pieces)


async def filled(tx: Transaction, text: str) -> str:
    return spliced(text, await fetch(tx, wanted)) if (wanted := references(text)) else text


async def rows(tx: Transaction, statement: str, *values: object) -> list[dict[str, Json]]:
    """The tenant's rows, with their content. Times are text."""
    found: Iterable[Mapping[str, Json]] = await tx.connection.fetch(statement, tx.tenant_id, *values)
    whole: list[dict[str, Json]] = decode(await filled(tx, to_text(list(map(dict, found)))))
    return whole


def shared(name: str, found: Found, payloads: Payloads) -> Json:
    """A value. A large one, and each large member, is one object for all that have it."""
    if name in payloads.large:
        return payloads.large[name]
    text, parts = found[name]
    value, wanted = decode(text), set(parts or ())
    for key, member in (value.items() if isinstance(value, dict) else enumerate(value)) if wanted else ():
        if isinstance(member, str) and member in wanted:
            value[key] = shared(member, found, payloads)
    payloads.size += len(text)
    if name[0] == LARGE:
        payloads.share(name, value, stored=True)
    return value
