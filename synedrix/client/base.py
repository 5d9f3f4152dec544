"""What all of the client's calls share."""

from typing import TypeVar

from synedrix.client.connection import Connection, Query
from synedrix.domain.limits import Limits
from synedrix.domain.messages import (
    Page,
)

T = TypeVar("T")


class Calls:
    _api: Connection
    _limits: Limits

    async def _all(self, kind: type[Page[T]], path: str, query: Query | None = None) -> list[T]:
        items: list[T] = []
        cursor = None
        while True:
            page = await self._api.get(kind, path, {**(query or {}), "cursor": cursor})
            items += page.items
            if (cursor := page.next_cursor) is None:
                return items
