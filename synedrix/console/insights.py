"""What the run history says."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response

from synedrix.console.rendering import page
from synedrix.console.visits import Visitor
from synedrix.services import insights

router = APIRouter()


@router.get("/insights")
async def overview(visit: Visitor, capability: Annotated[str, Query(max_length=200)] = "") -> Response:
    found = await insights.overview(visit.rt, visit.who)
    advice = await insights.advise(visit.rt, visit.who, capability) if capability else None
    return page(visit.request, "insights", found=found, advice=advice, timedelta=timedelta)
