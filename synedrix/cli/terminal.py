"""Writing to a terminal or a pipe. Whatever a user wrote goes through `safe`, so it can never act as markup."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from pathlib import Path

import typer

from synedrix.domain.text import safe as safe


class Status(IntEnum):
    DONE = 0
    NOT_COMPLETED = 1
    REFUSED = 2
    WAITING = 3
    UNREACHABLE = 4
    INTERRUPTED = 130


_STYLE = re.compile("\x1b\\[[0-9;]*m")


def paint(text: str, style: str) -> str:
    """`style` is `bold`, `dim` or a colour. `say` takes it off again for a pipe."""
    if not text or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    colour = None if style in ("bold", "dim") else style
    return typer.style(text, fg=colour, bold=style == "bold" or None, dim=style == "dim" or None)


def say(*lines: str, err: bool = False) -> None:
    if lines:
        typer.echo("\n".join(lines), err=err)


def say_json(value: object) -> None:
    from synedrix.domain.values import encode

    # As bytes, because JSON is UTF-8 whatever the locale.
    typer.echo("\n".join(_indented(encode(value))).encode())


def reply(as_json: bool, value: object, *lines: str) -> None:
    """A command's answer: the value for a program, or the lines for a person."""
    if as_json:
        say_json(value)
    else:
        say(*lines)


def as_page(items: Sequence[object]) -> dict[str, object]:
    """A whole list, in the shape of the API's pages."""
    return {"items": items, "next_cursor": None}


def json_lines(value: object) -> list[str]:
    """A value in full, on one line if it is short."""
    from synedrix.domain.values import encode

    data = encode(value)
    return _indented(data, 0 if len(data) <= 70 else 2)


def _indented(data: bytes, indent: int = 2) -> list[str]:
    from msgspec.json import format

    return [safe(line) for line in format(data, indent=indent).decode().split("\n")]


def table(rows: Sequence[Sequence[str]], header: Sequence[str] = (), if_none: str = "") -> list[str]:
    """Aligned columns of cells that are already safe. Nothing is wrapped or cut, so ids can be copied."""
    from rich.cells import cell_len

    if if_none and not rows:
        return [if_none]
    cells = [*([[paint(title, "dim") for title in header]] if header else []), *rows]
    lengths = [[cell_len(_STYLE.sub("", cell)) for cell in row] for row in cells]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    return [
        "  ".join(cell + " " * (width - length) for cell, length, width in zip(row, used, widths, strict=True)).rstrip()
        for row, used in zip(cells, lengths, strict=True)
    ]


def fields(values: Mapping[str, str | Sequence[str]]) -> list[str]:
    """Indented labels, each with its lines. A label with none is left out."""
    rows = [
        (paint("" if index else label, "dim"), line)
        for label, value in values.items()
        for index, line in enumerate([value] if value and isinstance(value, str) else value)
    ]
    return indent(table(rows))


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(time: datetime) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def program() -> str:
    """What to type to run this program, which need not be on the PATH."""
    script = Path(sys.argv[0])
    on_path = shutil.which("synedrix")
    if on_path and (Path(on_path).resolve() == script.resolve() or Path(on_path).parent == Path(sys.executable).parent):
        return "synedrix"
    return shlex.quote(sys.argv[0]) if script.name == "synedrix" else f"{shlex.quote(sys.executable)} -m synedrix"


def command(*words: str) -> str:
    """A command for the user to copy."""
    return paint(safe(f"{program()} {shlex.join(words)}"), "cyan")
