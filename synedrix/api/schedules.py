"""Routes for schedules."""

from fastapi import APIRouter, Response

from synedrix.api.wire import Caller, Id, answer, body, known_id
from synedrix.domain.messages import Page
from synedrix.domain.plans.schedules import NewSchedule, Schedule
from synedrix.services.plans import schedules

router = APIRouter(prefix="/v1/schedules", tags=["schedules"])


@router.get("", response_model=Page[Schedule])
async def list_schedules(call: Caller) -> Response:
    return answer(Page(items=await schedules.list_schedules(call.rt, call.who)))


@router.post("", status_code=201, response_model=Schedule, openapi_extra=body(NewSchedule))
async def add_schedule(call: Caller) -> Response:
    """Each time, a new goal is submitted as this key's holder. The paths of its problems are relative to `goal`."""
    new = await call.form(NewSchedule, "submitter")
    return answer(await schedules.add_schedule(call.rt, call.who, call.api_key, new), 201)


@router.delete("/{schedule_id}", status_code=204)
async def remove_schedule(call: Caller, schedule_id: Id) -> None:
    await schedules.remove_schedule(call.rt, call.who, known_id(schedule_id, "schedule"))
