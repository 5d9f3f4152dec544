"""The two questions of lineage. Each starts from a node of one tenant, and no relationship leaves a tenant."""

from typing import Any

from synedrix.domain.audit.lineage import Cause, Causes, Ref, Touched
from synedrix.projection.graph import GraphStore

_MOST_CAUSES = 1000
_FROM = "UNWIND $keys AS key MATCH (o:Outcome {key: key})"
_FOUND = f"RETURN o.outcome_id AS led_to, type(r) AS relation, properties(c) AS cause LIMIT {_MOST_CAUSES + 1}"
_ONE_STEP_BACK = (
    f"{_FROM} MATCH (o)<-[r:CONTRIBUTED_TO|ESCALATED_TO]-(c) {_FOUND}",
    f"{_FROM} MATCH (o)-[r:INVOKED|GOVERNED_BY]->(c) {_FOUND}",
)
_GOALS = """
WHERE n.goal_id < $before AND ($instance IS NULL OR n.business_instance_id = $instance)
WITH DISTINCT n.goal_id AS goal_id ORDER BY goal_id DESC LIMIT $most
MATCH (g:Goal {key: $opening + goal_id + '"]'})
RETURN goal_id, g.status AS status ORDER BY goal_id DESC
"""


async def causes(store: GraphStore, outcome: Ref, outcome_id: str) -> Causes | None:
    """Nearest first. It goes a step at a time, since the paths through a dense graph are too many to list."""
    found: list[Cause] = []
    seen, frontier = {outcome.key}, [outcome.key]
    async with store.transaction() as cypher:
        if not await cypher(f"{_FROM} RETURN key", keys=frontier):
            return None
        while frontier and len(found) <= _MOST_CAUSES:
            rows = [row for statement in _ONE_STEP_BACK for row in await cypher(statement, keys=frontier)]
            found += sorted(map(_cause, rows), key=lambda cause: (cause.led_to, len(cause.node_id), cause.node_id))
            frontier = sorted({row["cause"]["key"] for row in rows if "outcome_id" in row["cause"]} - seen)
            seen.update(frontier)
    return Causes(outcome_id=outcome_id, causes=found[:_MOST_CAUSES], truncated=len(found) > _MOST_CAUSES)


def _cause(row: dict[str, Any]) -> Cause:
    node = row["cause"]
    return Cause(
        kind="outcome" if "outcome_id" in node else "policy_decision",
        node_id=node.get("outcome_id") or node["event_id"],
        relation=row["relation"].lower().replace("_", "-"),
        led_to=row["led_to"],
        goal_id=node["goal_id"],
        task_id=node["task_id"],
        status=node.get("status") or ("cleared" if node["cleared"] else node["decision"]),
        source=node.get("source") or "os-agt-002",
    )


async def touched(
    store: GraphStore, tenant_id: str, instance: str | None, what: dict[str, Any], before: str, most: int
) -> list[Touched]:
    """`what` has the properties of an executor or of a rule. Newest first."""
    properties = ", ".join(f"{name}: ${name}" for name in ("tenant_id", *what))
    ways = [("Rule", "MATCHED")] if "rule_id" in what else [("Agent", "RAN"), ("Executor", "RAN")]
    opening = f'["{tenant_id}","'
    given = {"tenant_id": tenant_id, "instance": instance, "before": before, "most": most, "opening": opening}
    rows = []
    async with store.transaction() as cypher:
        for label, relation in ways:
            rows += await cypher(f"MATCH (:{label} {{{properties}}})<-[:{relation}]-(n) {_GOALS}", **given, **what)
    goals = {row["goal_id"]: Touched(**row) for row in rows}
    return [goals[goal_id] for goal_id in sorted(goals, reverse=True)[:most]]
