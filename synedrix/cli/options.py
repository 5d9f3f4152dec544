"""The arguments that several commands share, and reading them."""

import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

from synedrix.cli.problems import about
from synedrix.domain.errors import refused
from synedrix.domain.statuses import GraphStatus

if TYPE_CHECKING:
    from synedrix.client import Client
    from synedrix.domain.values.documents import Document

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Apps = Annotated[
    list[str] | None,
    typer.Option("--app", metavar="MOD:APP", help="An App, a project's folder or a release.json. May be repeated."),
]
GoalId = Annotated[str, typer.Argument(metavar="GOAL", help="The goal's id.")]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for the record.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
StatusFilter = Annotated[GraphStatus | None, typer.Option("--status", metavar="WORD", help="Such as active or failed.")]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="KEY:TEXT", help="Only with this label. May be repeated.")
]
NewLabels = Annotated[
    list[str] | None, typer.Option("--label", metavar="KEY:TEXT", help="Added to the plan's labels. May be repeated.")
]
Search = Annotated[
    str, typer.Option("--search", metavar="TEXT", help="Only with this in the purpose, submitter or ids.")
]


def connect() -> "Client":
    from synedrix.client import Client

    return Client()


def read(file: str, labels: list[str] | None = None) -> "Document":
    from synedrix.domain.values.documents import Document
    from synedrix.sources import configured_limits, load

    with about(file):
        document = load(file, configured_limits())
    # Labels that are no mapping are left as they are, to be refused with their line.
    if labels and isinstance(own := document.value.get("labels", {}), dict):
        return Document(document.value | {"labels": own | read_labels(labels)}, document.places)
    return document


def read_labels(written: list[str] | None) -> dict[str, str]:
    from synedrix.domain import labels

    return labels.read_labels(written or (), "--label")


def read_value(option: str, text: str) -> Any:
    """The value of an option that takes JSON, or `@FILE` for a JSON or YAML file."""
    from synedrix.domain.values.documents import read_document
    from synedrix.sources import configured_limits, read_file

    if text.startswith("@"):
        with about(text[1:]):
            return read_file(text[1:], configured_limits()).value
    with about(option):
        return read_document(os.fsencode(text), "json", configured_limits()).value


def read_input(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    value = read_value("--input", text)
    if not isinstance(value, dict):
        raise refused("invalid_document", '--input must be a mapping, such as {"order_id": 1042}')
    return value
