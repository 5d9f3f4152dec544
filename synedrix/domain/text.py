"""Showing what a user wrote, so that a reviewer sees what will really be sent."""

import re

# Controls, and the characters that hide or reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_SHORT_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


def safe(text: object, limit: int | None = None) -> str:
    """One line of plain text. The escapes are JSON's, so JSON keeps its meaning."""
    whole = str(text)
    clipped = whole if limit is None or len(whole) <= limit else f"{whole[:limit]}…"
    return _UNSAFE.sub(lambda found: _SHORT_ESCAPES.get(found[0], f"\\u{ord(found[0]):04x}"), clipped)


# A sign for each status that needs no colour. Tasks' come in the order in which they deserve attention.
TASK_SIGNS = {
    "failed": "✗",
    "waiting_approval": "?",
    "retrying": "↻",
    "running": "●",
    "runnable": "○",
    "blocked": "⊘",
    "pending": "·",
    "cancelled": "■",
    "skipped": "»",
    "succeeded": "✓",
}
