"""`audit export` and `audit verify`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from synedrix.cli.options import AsJson, GoalId, connect
from synedrix.cli.terminal import Status, command, count, indent, paint, reply, safe
from synedrix.domain.errors import NotFound, Refused, refused

if TYPE_CHECKING:
    from synedrix.domain.messages import Verification


async def export(
    goal_id: GoalId,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a goal's whole record, as one JSON document."""
    async with connect() as client:
        record = await client.export_audit(goal_id)
    if output is None:
        typer.echo(record, nl=False)
        return
    try:
        Path(output).write_bytes(record)
    except OSError as error:
        raise Refused(f"cannot write {output}: {error.strerror}") from None
    written = f"Wrote {safe(output)}. To check it with no server: {command('audit', 'verify', output)}"
    reply(as_json, {"goal_id": goal_id, "file": safe(output), "bytes": len(record)}, written)


async def verify(
    subject: Annotated[str, typer.Argument(metavar="GOAL|FILE", help="A goal's id, or an exported record.")],
    as_json: AsJson = False,
) -> None:
    """Check a record's hash chain and the outcomes that it covers.

    A file is checked with no server. The exit status is 1 if the record has been altered.
    """
    if os.path.lexists(subject) or "/" in subject or "." in subject:
        verification = _verify_file(Path(subject))
    else:
        async with connect() as client:
            try:
                verification = await client.verify_audit(subject)
            except NotFound:
                raise NotFound(f'there is no goal or file "{subject}"') from None
    reply(as_json, verification, *_describe(verification))
    raise typer.Exit(Status.DONE if verification.valid else Status.NOT_COMPLETED)


def _verify_file(file: Path) -> "Verification":
    from synedrix.domain.audit import chain
    from synedrix.domain.values.documents.json_text import read_json

    try:
        text = file.read_text(encoding="utf-8")
    except OSError as error:
        raise refused("invalid_document", f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise refused("invalid_document", f"{file} is not UTF-8 text, so it is no export") from None
    # The strict reader: with a duplicate key, a person could read one value while the other is verified.
    return chain.verify(read_json(text))


def _describe(found: "Verification") -> list[str]:
    record = f"The record of goal {safe(found.goal_id)}"
    if found.valid:
        covered = f"{count(found.events, 'event')} and {count(found.outcomes, 'outcome')}"
        return [
            f"{record} is {paint('intact', 'green')}: {covered}.",
            f"Its last hash is {safe(found.head)}",
            "The chain does not cover the working state of tasks and executions.",
        ]
    problems = [safe(f"{p.path}  {p.code}: {p.message}".lstrip()) for p in found.problems]
    return [f"{record} is {paint('NOT intact', 'red')}:", *indent(problems)]
