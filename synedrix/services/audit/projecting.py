"""Feeding the projection from the event log, and rebuilding it."""

from contextlib import suppress

from cachetools import TTLCache
from pydantic import BaseModel

from synedrix.domain.audit.lineage import Facts, Fold, ref
from synedrix.domain.errors import NotFound
from synedrix.projection.graph import Collided, GraphStore, GraphStoreDown
from synedrix.store import projection, quotas, records
from synedrix.store import state as stored
from synedrix.store.database import Database

_EVENTS_AT_ONCE = 1000
_COLLISIONS = 10


class ProjectionStatus(BaseModel):
    reachable: bool
    goals_behind: int
    lag_seconds: float


class Projector:
    def __init__(self, db: Database, store: GraphStore) -> None:
        self._db, self._store = db, store
        # Without its fold, a goal's events are read again from the first.
        self._folds: TTLCache[tuple[str, str], Fold] = TTLCache(100, ttl=30)

    async def catch_up(self, tenant_id: str, goal_id: str) -> int:
        """Returns the last event that is now projected."""
        await self._store.ensure_schema()
        goal, fold = ref("Goal", tenant_id, goal_id), self._folds.pop((tenant_id, goal_id), None)
        cursor = await self._store.cursor(goal)
        while True:
            fold = fold if fold and fold.sequence <= cursor else None
            after = fold.sequence if fold else 0
            fold = await self._read(tenant_id, goal_id, fold, min(cursor - after, _EVENTS_AT_ONCE) or _EVENTS_AT_ONCE)
            facts, fold.facts = fold.facts, Facts()
            if fold.sequence == after:
                self._folds[tenant_id, goal_id] = fold
                return after
            if fold.sequence > cursor:
                written = await self._store.write(tenant_id, goal, cursor, fold.sequence, facts)
                cursor = fold.sequence if written else await self._store.cursor(goal)

    async def _read(self, tenant_id: str, goal_id: str, fold: Fold | None, most: int) -> Fold:
        async with self._db.tenant(tenant_id, snapshot=True) as tx:
            events = await records.events(tx, goal_id, fold.sequence if fold else 0, most)
            outcome_ids = [event.entity_id for event in events if event.entity_type == "outcome"]
            outcomes = await projection.outcomes(tx, goal_id, outcome_ids)
            for event in events:
                structure = None
                if event.event_type in ("goal.submitted", "goal.replanned"):
                    goal, structure = await stored.version(tx, goal_id, event.payload.get("graph_version", 1))
                    fold = fold or Fold(goal)
                assert fold
                fold.take(event, structure, outcomes)
        assert fold
        return fold

    async def rebuild(self, tenant_id: str) -> int:
        """Returns the number of goals. Workers may go on projecting meanwhile."""
        async with self._db.tenant(tenant_id) as tx:
            if not await quotas.share(tx):
                raise NotFound("there is no such tenant")
        await self._store.ensure_schema()
        await self._store.erase(tenant_id)
        # Noted as behind, so that `status` tells of a rebuild that is cut short, and the workers finish it.
        async with self._db.tenant(tenant_id) as tx:
            goal_ids = await projection.note_all(tx)
        for goal_id in goal_ids:
            await self._project_beside_workers(tenant_id, goal_id)
        return len(goal_ids)

    async def _project_beside_workers(self, tenant_id: str, goal_id: str) -> int:
        for _ in range(_COLLISIONS):
            with suppress(Collided):
                return await self.project(tenant_id, goal_id)
        return await self.project(tenant_id, goal_id)

    async def project(self, tenant_id: str, goal_id: str, again_in: float = 0) -> int:
        sequence = await self.catch_up(tenant_id, goal_id)
        async with self._db.platform() as connection:
            await projection.projected(connection, tenant_id, goal_id, sequence, again_in)
        return sequence

    async def status(self, tenant_id: str | None) -> ProjectionStatus:
        try:
            async with self._store.transaction() as cypher:
                reachable = bool(await cypher("RETURN 1 AS one"))
        except GraphStoreDown:
            reachable = False
        async with self._db.platform() as connection:
            behind, lag = await projection.backlog(connection, tenant_id)
        return ProjectionStatus(reachable=reachable, goals_behind=behind, lag_seconds=round(lag, 1))
