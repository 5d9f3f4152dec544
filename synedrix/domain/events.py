"""The naming rules for events that apps emit."""

import re

RESERVED_PREFIXES = ("os.", "workflow.", "policy.", "approval.", "agent.", "memory.", "goal.", "task.")
_NAME = re.compile(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+")
_IRREGULAR = """
begun bought bound broken brought built caught chosen cut dealt done drawn found forgotten frozen given gone held
hidden hit kept known left lent lost made met overdrawn paid put quit read rebuilt repaid rerun resent reset run seen
sent set shown shut sold spent split stolen taken told undone withdrawn withheld won written
"""


def naming_fault(event_type: str) -> str | None:
    if len(event_type) > 200 or not _NAME.fullmatch(event_type):
        return "an event type is dotted and in lower case, such as invoice.paid"
    if event_type.startswith(RESERVED_PREFIXES):
        return f'the prefix "{event_type.partition(".")[0]}." is reserved for Synedrix'
    if not any(word.endswith("ed") or word in _IRREGULAR.split() for word in event_type.rpartition(".")[2].split("_")):
        return "an event type ends in the past tense: invoice.created, not invoice.create"
    return None
