"""Agents' checkpoints in memory. Each method answers the topic of its name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from synedrix.domain.agents.checkpoints import Part, Stored


class Checkpoints:
    def __init__(self) -> None:
        # By thread and namespace, and then by kind, id, name and position.
        self._parts: dict[tuple[str, str], dict[tuple[object, ...], Part]] = defaultdict(dict)

    def put(self, thread_id: str, namespace: str, parts: Sequence[Part]) -> None:
        """A task's ordinary writes stay as first stored."""
        kept = self._parts[thread_id, namespace]
        for part in parts:
            if part.kind != "write" or part.position < 0 or part[:4] not in kept:
                kept[part[:4]] = part

    def find(self, thread_id: str, namespace: str, checkpoint_id: str | None) -> Stored | None:
        return next(iter(self.search(thread_id, namespace, checkpoint_id, None)), None)

    def search(
        self, thread_id: str, namespace: str | None, checkpoint_id: str | None, before: str | None
    ) -> list[Stored]:
        found = (
            Stored(thread_id, space, part.id, part.encoding, part.data)
            for (thread, space), parts in self._parts.items()
            if thread == thread_id and namespace in (None, space)
            for part in parts.values()
            if part.kind == "checkpoint" and checkpoint_id in (None, part.id) and not (before and part.id >= before)
        )
        return sorted(found, key=lambda stored: stored.id, reverse=True)

    def contents(self, checkpoint: Stored, versions: Mapping[str, object]) -> list[Part]:
        parts = self._parts[checkpoint.thread_id, checkpoint.namespace].values()
        values = [part for part in parts if part.kind == "value" and str(versions.get(part.id)) == part.name]
        return values + sorted(part for part in parts if part.kind == "write" and part.id == checkpoint.id)

    def delete(self, thread_id: str) -> None:
        for key in [key for key in self._parts if key[0] == thread_id]:
            del self._parts[key]
