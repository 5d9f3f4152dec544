"""Plans, policies and values, from a file or from Python, as documents that can be sent unchanged."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from synedrix.domain.documents import Document, Syntax, document_problems, read_document
from synedrix.domain.errors import Problem, Refused
from synedrix.domain.limits import Limits
from synedrix.domain.values import Json

Source = str | os.PathLike[str] | Mapping[str, Any] | Document
Input = Mapping[str, Any] | BaseModel


def configured_limits() -> Limits:
    if not any(name.startswith("SYNEDRIX_MAX_") for name in os.environ):
        return Limits()
    # Only now, because it is slow to import.
    from synedrix.settings import load_settings

    return load_settings()


def read_file(path: str | os.PathLike[str], limits: Limits) -> Document:
    """A file named `.json` is read as JSON, and any other as YAML."""
    file = Path(path)
    try:
        with file.open("rb") as stream:
            data = stream.read(limits.max_plan_bytes + 1)
    except OSError as error:
        raise Refused([Problem("invalid_document", f"cannot read {file}: {error.strerror}")]) from None
    syntax: Syntax = "json" if file.suffix.lower() == ".json" else "yaml"
    return read_document(data, syntax, limits)


def load(source: Source, limits: Limits) -> Document:
    if isinstance(source, str | os.PathLike):
        source = read_file(source, limits)
    document = source if isinstance(source, Document) else Document(to_json(source, limits))
    if not isinstance(document.value, dict):
        raise Refused([Problem("invalid_document", "the document must be a mapping of fields")])
    return document


def load_plan(source: Source, input: Input | None, limits: Limits) -> Document:
    plan = load(source, limits)
    if input is None:
        return plan
    # The file's own input is gone, so no problem may point at its lines.
    return Document(
        plan.value | to_json({"input": input}, limits),
        lambda: ((path, line) for path, line in plan.places() if path[:1] != ("input",)),
    )


def to_json(value: object, limits: Limits) -> Json:
    """Python values as JSON ones. This refuses NaN, which an encoder would quietly turn into null."""
    try:
        plain = msgspec.to_builtins(value, builtin_types=(Decimal,), str_keys=True, enc_hook=_plain)
    except RecursionError:
        raise Refused([Problem("limit_exceeded", "nested too deeply, or inside itself")]) from None
    except (TypeError, ValueError) as error:
        raise Refused([Problem("invalid_document", f"this cannot be written as JSON: {error}")]) from None
    if problems := document_problems(plain, limits):
        raise Refused(problems)
    return plain


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def located(problems: Iterable[Problem], document: Document) -> list[Problem]:
    """The problems with their lines in the document, not those in the JSON that was sent."""
    return document.locate(replace(problem, line=None) for problem in problems)


@contextmanager
def placing(document: Document) -> Iterator[None]:
    """Give the problems of a refusal their lines in the document."""
    try:
        yield
    except Refused as error:
        raise type(error)(located(error.errors, document), located(error.warnings, document)) from None
