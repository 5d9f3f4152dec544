"""YAML with the 1.2 core schema, exact numbers and no duplicate keys.

libyaml does the parsing. Values are built here from its events, because PyYAML's own builder follows YAML 1.1
(`NO` is false), lets a repeated key win, and cannot stop an alias bomb.
"""

import re
from dataclasses import dataclass, field
from decimal import InvalidOperation
from typing import Any, NoReturn

import yaml

from synedrix.domain.errors import Path, refused, show_path
from synedrix.domain.values import MAX_DIGITS, TOO_MANY_DIGITS, Json, to_decimal

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<integer>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<decimal>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)"
    r"|(?P<special>[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))"
)
# Causes that libyaml's own messages do not name.
_HINTS = {
    r"(?m)^ *\t": " Indent with spaces, not tabs.",
    r"(?m)(^ *|[:-])\xa0": " Replace the no-break spaces (U+00A0) with ordinary ones.",
    r"(?m)^```": " Remove the ``` lines.",
}
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")


def read_yaml(text: str, max_bytes: int, max_depth: int) -> tuple[Json, dict[Path, int]]:
    builder = _Builder(max_bytes, max_depth)
    try:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):
            # libyaml scans ahead of its events, so it can meet its own limit before the builder meets ours.
            message = f"nested deeper than the limit of {max_depth}"
            raise refused("limit_exceeded", message, line=line) from None
        start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = "".join(advice for pattern, advice in _HINTS.items() if re.search(pattern, text))
        raise refused("invalid_document", f"not valid YAML: {error.problem}{start}.{hint}", line=line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        message = f"not valid YAML: it holds the control character U+{error.character:04X}. Save it as UTF-8 text."
        raise refused("invalid_document", message, line=line) from None
    if not builder.documents:
        raise refused("invalid_document", "the document is empty")
    return builder.documents[0], builder.lines


@dataclass
class _Open:
    """A mapping or list whose end has not come yet."""

    value: Any
    path: Path
    anchor: str | None
    size_before: int
    key: str | None = None
    merging: bool = False
    merged: dict[str, Json] = field(default_factory=dict)


class _Builder:
    def __init__(self, max_bytes: int, max_depth: int) -> None:
        self.max_bytes, self.max_depth = max_bytes, max_depth
        self.documents: list[Json] = []
        self.lines: dict[Path, int] = {}
        self.anchors: dict[str, tuple[Json, int]] = {}
        self.stack: list[_Open] = []
        self.size = 0
        self.line = 1

    def take(self, event: Any) -> None:
        self.line = event.start_mark.line + 1
        if isinstance(event, yaml.CollectionEndEvent):
            done = self.stack.pop()
            self._close(done.merged | done.value if done.merged else done.value, done.anchor, done.size_before)
        elif isinstance(event, yaml.NodeEvent):
            top = self.stack[-1] if self.stack else None
            if top and isinstance(top.value, dict) and top.key is None:
                self._key(top, event)
            else:
                self._value(top, event)

    def _key(self, top: _Open, event: Any) -> None:
        if not isinstance(event, yaml.ScalarEvent):
            self._refuse("a key must be text. Put quotes around a value that starts with { or [.", top.path)
        path = (*top.path, event.value)
        top.key, top.merging = event.value, event.value == "<<" and not event.style
        if event.value in top.value or (top.merging and top.merged):
            self._refuse(f"duplicate key, first given on line {self.lines[path]}", path)
        self.lines[path] = self.line
        self.size += len(event.value) + 3

    def _value(self, top: _Open | None, event: Any) -> None:
        path: Path = ()
        if top:
            path = (*top.path, len(top.value) if top.key is None else top.key)
            self.lines.setdefault(path, self.line)
        elif self.documents:
            if isinstance(event, yaml.ScalarEvent) and not event.value:
                return  # A closing `---` starts a document with nothing in it.
            self._refuse("a second document starts here; a file holds one", path)
        before = self.size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self._refuse(f"the alias *{event.anchor} has no finished anchor before it", path)
            value, size = self.anchors[event.anchor or ""]
            self.size += size
            self._close(value, None, before)
        elif event.tag and not (event.tag in _TEXT_TAGS and isinstance(event, yaml.ScalarEvent)):
            self._refuse(f"the tag {event.tag} is not supported", path)
        elif isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value) + 1
            value = event.value if event.tag or event.style else self._plain(event.value, path)
            self._close(value, event.anchor, before)
        elif len(self.stack) >= self.max_depth:
            self._refuse(f"nested deeper than the limit of {self.max_depth}", path[:6], "limit_exceeded")
        else:
            self.size += 2
            empty: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
            self.stack.append(_Open(empty, path, event.anchor, before))

    def _close(self, value: Json, anchor: str | None, size_before: int) -> None:
        if self.size > self.max_bytes:
            message = f"larger than the limit of {self.max_bytes:,} bytes once aliases are expanded"
            self._refuse(message, (), "limit_exceeded")
        if anchor:
            self.anchors[anchor] = (value, self.size - size_before)
        if not self.stack:
            self.documents.append(value)
            return
        top = self.stack[-1]
        if top.key is None:
            top.value.append(value)
        elif top.merging:
            for source in reversed(value if isinstance(value, list) else [value]):
                if not isinstance(source, dict):
                    self._refuse("<< merges a mapping, or a list of mappings", top.path)
                top.merged |= source
        else:
            top.value[top.key] = value
        top.key = None

    def _plain(self, text: str, path: Path) -> Json:
        if text in _WORDS:
            return _WORDS[text]
        if not (number := _NUMBER.fullmatch(text)):
            return text
        if len(text) > MAX_DIGITS + 16:
            self._refuse(TOO_MANY_DIGITS, path, "limit_exceeded")
        if number["integer"] or number["based"]:
            return int(text, 0 if number["based"] else 10)
        try:
            return to_decimal(text.replace(".", "") if number["special"] else text)
        except InvalidOperation:
            self._refuse(TOO_MANY_DIGITS, path, "limit_exceeded")

    def _refuse(self, message: str, path: Path, code: str = "invalid_document") -> NoReturn:
        raise refused(code, message, show_path(path), self.line)
