"""Comparing the names in a plan or a policy with those that the tenant has."""

from dataclasses import replace

from synedrix.domain.errors import Problem
from synedrix.domain.governance.principals import Principal
from synedrix.domain.messages import ApiKey
from synedrix.domain.plans.misspellings import doubts_about, names_own_roles, roles_held
from synedrix.domain.plans.planning import Planned
from synedrix.domain.plans.planning.intents import blamed_on
from synedrix.domain.plans.structure import Structure
from synedrix.domain.registry.catalog import Catalog
from synedrix.services.governance.keys import list_keys
from synedrix.store.database import Database


async def keys_in_reach(db: Database, who: Principal) -> list[ApiKey]:
    """A suggestion must not give away the names of another Business Instance."""
    return [
        key
        for key in await list_keys(db, who.tenant_id)
        if not key.revoked_at and (key.business_instance_id is None or who.may_reach(key.business_instance_id))
    ]


async def doubts(
    db: Database, who: Principal, graph: Structure, instance: str | None, catalog: Catalog
) -> list[Problem]:
    tasks = [node.task for node in graph.nodes.values()]
    keys = await keys_in_reach(db, who) if names_own_roles(tasks) else []
    return doubts_about(tasks, roles_held(keys, instance), catalog)


async def with_doubts(db: Database, who: Principal, planned: Planned, catalog: Catalog) -> Planned:
    compiled, planning = planned.compiled, planned.planning
    if not (found := await doubts(db, who, compiled.structure, compiled.business_instance_id, catalog)):
        return planned
    if planning:
        found = blamed_on({"composed": "capability", "dynamic": "purpose"}.get(planning.mode, "recipe"), found)
    return replace(planned, compiled=replace(compiled, warnings=[*compiled.warnings, *found]))
