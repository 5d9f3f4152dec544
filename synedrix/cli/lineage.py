"""`lineage` and `projection`."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from synedrix.cli.options import AsJson, connect
from synedrix.cli.servers import server_settings
from synedrix.cli.terminal import Status, as_page, count, fields, reply, safe, table
from synedrix.domain.errors import Refused

if TYPE_CHECKING:
    from synedrix.services.audit.projecting import Projector


async def lineage(
    outcome_id: Annotated[str | None, typer.Argument(metavar="[OUTCOME]", help="An outcome's id.")] = None,
    executor: Annotated[str | None, typer.Option(metavar="ID", help="List the goals in which this ran.")] = None,
    rule: Annotated[str | None, typer.Option(metavar="POLICY/RULE", help="List the goals that this matched.")] = None,
    version: Annotated[
        str | None, typer.Option(metavar="V", help="Only this version of the executor or policy.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what led to an outcome, or which goals an executor or a policy rule touched."""
    if len([given for given in (outcome_id, executor, rule) if given]) != 1 or (outcome_id and version):
        raise Refused("Give an outcome's id, or --executor, or --rule. --version goes with the last two.")
    async with connect() as client:
        if not outcome_id:
            goals = await client.touched(executor=executor, rule=rule, version=version)
            states = [(goal.goal_id, goal.status) for goal in goals]
            return reply(as_json, as_page(goals), *table(states, ("GOAL", "STATUS"), "It has touched no goal."))
        found = await client.lineage(outcome_id)
    rows = [tuple(map(safe, (c.node_id, c.task_id, c.source, c.status, c.relation, c.led_to))) for c in found.causes]
    lines = table(rows, ("CAUSE", "TASK", "SOURCE", "STATUS", "RELATION", "OUTCOME"), "Nothing led to it.")
    return reply(as_json, found, *lines, *["There are more, further back."] if found.truncated else [])


@asynccontextmanager
async def _projector() -> AsyncIterator["Projector"]:
    from synedrix.projection.graph import GraphStore
    from synedrix.services.audit.projecting import Projector
    from synedrix.store.database import Database

    settings = server_settings()
    async with Database.open(settings) as db, aclosing(GraphStore(settings)) as store:
        yield Projector(db, store)


async def rebuild(
    tenant: Annotated[str, typer.Option("--tenant", metavar="TENANT", help="The tenant's id.")], as_json: AsJson = False
) -> None:
    """Erase a tenant's projection, and make it again from Postgres."""
    async with _projector() as projector:
        goals = await projector.rebuild(tenant)
    reply(as_json, {"goals": goals}, f"Projected {count(goals, 'goal')}.")


async def status(
    tenant: Annotated[str | None, typer.Option("--tenant", metavar="TENANT", help="Only this tenant.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show whether Neo4j answers, and how far it is behind."""
    async with _projector() as projector:
        found = await projector.status(tenant)
    behind = f"{count(found.goals_behind, 'goal')}, by up to {found.lag_seconds:g} s"
    neo4j = "answers" if found.reachable else "cannot be reached"
    reply(as_json, found, *fields({"Neo4j": neo4j, "Behind": behind if found.goals_behind else "nothing"}))
    raise typer.Exit(Status.DONE if found.reachable else Status.UNREACHABLE)
