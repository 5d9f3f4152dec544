"""`graph`: a plan or a goal as a picture."""

import re
from pathlib import Path
from typing import Annotated

import typer

from synedrix.cli.options import Apps, connect, read
from synedrix.cli.plans import compile_offline
from synedrix.cli.projects import writing
from synedrix.cli.terminal import safe, say
from synedrix.domain.errors import Refused


async def graph(
    what: Annotated[str, typer.Argument(metavar="PLAN|GOAL", help="A plan's file, or a goal's id.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE.svg", help="Write SVG here.")] = None,
    version: Annotated[int | None, typer.Option(metavar="N", min=1, help="An earlier version of a goal.")] = None,
    app: Apps = None,
) -> None:
    """Print a graph as Mermaid, or write it as SVG."""
    from synedrix.drawing.graphs import picture_of_goal, picture_of_plan
    from synedrix.drawing.mermaid import to_mermaid
    from synedrix.drawing.svg import to_svg

    if output and output.suffix.lower() != ".svg":
        raise Refused("--output writes SVG, so its name must end in .svg. Mermaid goes to standard output.")
    if re.fullmatch(r"g[0-9a-f]{21}", what):
        async with connect() as client:
            picture = await picture_of_goal(await client.goal(what, version=version), client.goal, client.executors)
    elif version:
        raise Refused("--version goes with a goal, and not with a plan.")
    else:
        compiled = compile_offline(what, read(what), None, app or ()).compiled
        picture = picture_of_plan(compiled.structure, compiled.groups)
    if not output:
        say(to_mermaid(picture))
        return
    with writing(output):
        output.write_text(to_svg(picture), encoding="utf-8")
    say(f"Wrote {safe(output)}.")
