from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import BaseModel, Field

from synedrix import Refused
from tests.plans.support import ref, task
from tests.tenants import Tenant, endings

DIGITS = Decimal("12345678901234567890.123456789012345678900")


class Line(BaseModel):
    unit_price: Decimal = Field(alias="unitPrice")
    gift: bool = False


class Speed(Enum):
    FAST = "fast"


@dataclass
class Parcel:
    id: UUID
    due: date
    speed: Speed


@pytest.fixture(scope="module")
def received():
    return []


@pytest.fixture(scope="module")
async def shop(stack, settings, db, received):
    async with AsyncExitStack() as cleanup:
        shop = await Tenant(stack, settings, db, cleanup).open()

        @shop.app.function("line")
        def line(line: Line, count: int = 1, sender: Annotated[str, Field(alias="from")] = "") -> Line:
            received.append((line, count, sender))
            return line

        @shop.app.function("parcel", inline=True)
        def parcel(parcel: Parcel) -> Parcel:
            received.append(parcel)
            return parcel

        @shop.app.function("liar")
        def liar() -> Line:
            return {"unitPrice": True}

        await shop.serve()
        yield shop


@pytest.fixture(autouse=True)
def _nothing_received_yet(received):
    received.clear()


async def test_aliases_are_honoured_both_ways_and_every_digit_is_kept(shop, received):
    given = {"line": {"unitPrice": DIGITS}, "count": 2**70 + 1, "from": "Zoë"}
    plan = {"tasks": [task("line", "line", input_payload=given)], "output": ref("line.result.unitPrice")}

    goal = await shop.alice.run(plan)

    [(line, count, sender)] = received
    assert (str(line.unit_price), count, sender) == (str(DIGITS), 2**70 + 1, "Zoë")
    assert str(goal.output) == str(DIGITS)


async def test_dates_ids_and_enums_arrive_as_their_types_and_leave_as_text(shop, received):
    written = {"id": str(UUID(int=7)), "due": "2026-01-02", "speed": "fast"}

    goal = await shop.alice.run({"tasks": [task("parcel", "parcel", input_payload={"parcel": written})]})

    assert received == [Parcel(UUID(int=7), date(2026, 1, 2), Speed.FAST)]
    assert goal.task("parcel").result == written


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({"line": {"unitPrice": 1, "gift": "no"}}, "line.gift"),
        ({"line": {"unitPrice": 1, "gift": 0}}, "line.gift"),
        ({"line": {"unitPrice": True}}, "line.unitPrice"),
        ({"line": {"unitPrice": 1}, "count": "2"}, "count"),
        ({"line": {"unitPrice": 1}, "count": True}, "count"),
        ({"line": {"unitPrice": 1}, "count": 1.5}, "count"),
        ({"line": {"unitPrice": 1}, "from": 7}, "from"),
        ({"line": {"unitPrice": 1}, "sender": "by its Python name"}, "sender"),
        ({"line": {"unitPrice": 1, "colour": "red"}}, "line.colour"),
    ],
)
async def test_nothing_is_coerced_and_no_undeclared_key_passes_in_a_plan_or_at_run_time(shop, received, given, place):
    with pytest.raises(Refused) as refusal:
        await shop.alice.submit({"tasks": [task("line", "line", input_payload=given)]})
    relayed = [task("source", input_payload=given), task("line", "line", input_payload=ref("source.result"))]
    goal = await shop.alice.run({"tasks": relayed})

    assert [(p.code, p.path) for p in refusal.value.errors] == [
        ("input_unavailable", f"tasks[0].input_payload.{place}")
    ]
    assert (endings(goal)["line"], received) == ("failed:input_invalid", [])
    assert goal.task("line").reason.message.startswith(f"input.{place}: ")


async def test_text_of_the_right_type_but_the_wrong_form_never_reaches_the_function(shop, received):
    written = {"id": str(UUID(int=7)), "due": "2026-02-30", "speed": "fast"}

    goal = await shop.alice.run({"tasks": [task("parcel", "parcel", input_payload={"parcel": written})]})

    assert (endings(goal), received) == ({"parcel": "failed:input_invalid"}, [])
    assert goal.task("parcel").reason.message.startswith("input.parcel.due: ")


async def test_a_result_that_breaks_the_return_hint_fails_its_task(shop):
    goal = await shop.alice.run({"tasks": [task("liar", "liar")]})

    assert (endings(goal), goal.task("liar").result) == ({"liar": "failed:output_invalid"}, None)
    assert goal.task("liar").reason.message.startswith("result.unitPrice: ")
