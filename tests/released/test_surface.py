"""Whatever was public in a release still is. These need no server."""

import copy
import json
import subprocess
from typing import Annotated, Literal

import pytest
import typer
from pydantic import BaseModel
from pydantic_settings import BaseSettings

from tests.released import freeze, internals
from tests.released.installation import HERE, RELEASES, read
from tests.released.surface import (
    breaks,
    describe_commands,
    describe_object,
    describe_package,
    describe_routes,
    describe_settings,
)

OPENAPI = json.loads(read(HERE / "0.1.0/openapi.json.gz"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@each_release
def test_no_name_parameter_flag_or_setting_is_broken(release):
    assert breaks(json.loads(read(release / "surface.json.gz")), describe_package()) == []


@each_release
def test_no_route_is_broken(release):
    old = json.loads(read(release / "openapi.json.gz"))
    assert breaks(describe_routes(old), describe_routes(internals.openapi())) == []


@pytest.mark.parametrize(
    "place",
    [
        "synedrix > Wait",
        "synedrix > App > tool > idempotent",
        "synedrix > Client > replan",
        "synedrix > Client > goal > returns > tasks > reason > code",
        "synedrix > Context > wait_token",
        "synedrix > NotFound > is a Refused",
        "synedrix.agents > Role > __init__ > tools",
        "synedrix.testing > ScriptedModel > requests",
        "fixtures > run_plan > call > stubs",
        "commands > audit > verify",
        "commands > run > --idempotency-key",
        "settings > SYNEDRIX_MAX_TASKS",
    ],
)
def test_a_loss_is_reported_once(place):
    old = json.loads(read(HERE / "0.1.0/surface.json.gz"))
    new = {other: facts for other, facts in old.items() if not f"{other} > ".startswith(f"{place} > ")}
    assert breaks(old, new) == [f"{place}: is gone"]


async def awaited(plan, input=None, *, key=None): ...


@pytest.mark.parametrize(
    ("changed", "found"),
    [
        (lambda plan, input=None, more=None, *, key=None, other=None: None, []),
        (lambda plan, input=None: None, ["f > key: is gone"]),
        (lambda plan, input=None, *, key=None, tenant: None, ["f > tenant: is new and required"]),
        (lambda plan, input, *, key=None: None, ["f > input: is now required"]),
        (lambda plan, more=None, input=None, *, key=None: None, ["f > input: position was 1, and is 2"]),
        (lambda plan, *, input=None, key=None: None, ["f > input: position was 1, and is None"]),
        (awaited, ["f: called was plainly, and is awaited"]),
    ],
)
def test_a_changed_signature(changed, found):
    old = describe_object("f", lambda plan, input=None, *, key=None: None)
    assert breaks(old, describe_object("f", changed)) == found


def test_a_lost_method_and_a_lost_field_of_a_result():
    class Before:
        class Goal(BaseModel):
            paused: bool

        async def goal(self) -> list[Goal]: ...
        def close(self): ...

    class After:
        class Goal(BaseModel):
            held: bool

        async def goal(self) -> list[Goal]: ...
        def new(self, needed): ...

    found = breaks(describe_object("C", Before), describe_object("C", After))
    assert found == ["C > close: is gone", "C > goal > returns > paused: is gone"]


def test_a_changed_command_and_changed_settings():
    def before(plan: str, wait: Annotated[bool, typer.Option("--wait")] = False, mode: Literal["a", "b"] = "a"): ...
    def after(plan: str, tenant: Annotated[str, typer.Option()], mode: Literal["a"] = "a"): ...

    def described(function):
        (app := typer.Typer(add_completion=False)).command()(function)
        return describe_commands(typer.main.get_command(app))

    class Before(BaseSettings):
        url: str = ""

    class After(BaseSettings):
        address: str

    assert breaks(described(before) | describe_settings(Before), described(after) | describe_settings(After)) == [
        "commands > --mode: no longer takes ['b']",
        "commands > --tenant: is new and required",
        "commands > --wait: is gone",
        "settings > ADDRESS: is new and required",
        "settings > URL: is gone",
    ]


def operation(document, path="/v1/goals", method="get"):
    return document["paths"][path][method]


def body(document):
    replan = operation(document, "/v1/goals/{goal_id}/replan", "post")
    return replan["requestBody"]["content"]["application/json"]["schema"]


def summary(document):
    return document["components"]["schemas"]["GoalSummary"]


def add_field(schema, required):
    schema["properties"]["region"] = {"type": "string", "enum": ["north"]}
    schema["required"] += ["region"] * required


def add_parameter(document, required):
    added = {"name": "region", "in": "query", "required": required, "schema": {"type": "string"}}
    operation(document)["parameters"].append(added)


LISTED = "GET /v1/goals > 200 > application/json > items > []"
SENT = "POST /v1/goals/{goal_id}/replan > body application/json"
ROUTE_CHANGES = {
    "GET /v1/goals: is gone": lambda d: d["paths"]["/v1/goals"].pop("get"),
    "GET /v1/goals > query status: is gone": lambda d: operation(d)["parameters"].pop(0),
    "GET /v1/goals > query region: is new and required": lambda d: add_parameter(d, True),
    f"{SENT} > dry_run: is gone": lambda d: body(d)["properties"].pop("dry_run"),
    f"{SENT} > dry_run: is now required": lambda d: body(d)["required"].append("dry_run"),
    f"{SENT} > region: is new and required": lambda d: add_field(body(d), True),
    f"{SENT} > trigger: no longer takes ['reviewer_request']": lambda d: body(d)["properties"]["trigger"]["enum"].pop(),
    f"{LISTED} > submitter: is gone": lambda d: summary(d)["properties"].pop("submitter"),
    f"{LISTED} > submitter: may now be absent": lambda d: summary(d)["required"].remove("submitter"),
    f"{LISTED} > submitter: now also gives ['null']": lambda d: summary(d)["properties"].update(
        submitter={"anyOf": [{"type": "string"}, {"type": "null"}]}
    ),
    f"{LISTED} > status: now also gives ['held']": lambda d: summary(d)["properties"]["status"]["enum"].append("held"),
    f"{LISTED} > status: now gives any values": lambda d: summary(d)["properties"]["status"].pop("enum"),
}


@pytest.fixture(scope="module")
def routes():
    return describe_routes(OPENAPI)


@pytest.mark.parametrize("found", ROUTE_CHANGES)
def test_a_changed_route(routes, found):
    ROUTE_CHANGES[found](changed := copy.deepcopy(OPENAPI))
    assert breaks(routes, describe_routes(changed)) == [found]


def test_additions_and_a_renamed_schema_break_no_route(routes):
    changed = json.loads(json.dumps(OPENAPI).replace("GoalView", "View"))
    changed["paths"]["/v1/more"] = changed["paths"]["/v1/goals"]
    add_parameter(changed, False)
    add_field(body(changed), False)
    add_field(summary(changed), True)
    body(changed)["properties"]["trigger"]["enum"].append("whim")
    assert breaks(routes, describe_routes(changed)) == []


def test_only_a_releases_own_source_is_frozen(tmp_path, monkeypatch):
    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    (tmp_path / "old.py").write_text("a = 1")
    for words in ("init", "add .", "commit --no-gpg-sign -m first"):
        git(*words.split())
    monkeypatch.setitem(freeze.COMMITS, "9.0", git("rev-parse", "HEAD"))
    assert freeze.objection("9.0", tmp_path) is None
    assert "is not the source" in freeze.objection("0.1.0", tmp_path)
    assert "COMMITS" in freeze.objection("9.1", tmp_path)
    (added := tmp_path / "new.py").touch()
    assert "is not the source" in freeze.objection("9.0", tmp_path)
    added.unlink()
    (tmp_path / "old.py").write_text("a = 2")
    assert "is not the source" in freeze.objection("9.0", tmp_path)
