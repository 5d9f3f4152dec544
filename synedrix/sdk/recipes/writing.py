"""From a recipe's calls to the plan that someone would have written by hand."""

from itertools import count
from typing import Any

from synedrix.domain.errors import Path, show_path
from synedrix.domain.plans.structure import GIVEN
from synedrix.domain.values import Json
from synedrix.domain.values.conditions import compare
from synedrix.domain.values.references import MISSING, dotted
from synedrix.sdk.recipes.calls import Call, Inner, Scope
from synedrix.sdk.recipes.faults import Place, fault
from synedrix.sdk.recipes.symbols import (
    Origin,
    SymbolicCondition,
    SymbolicTemplate,
    SymbolicValue,
    holds_symbol,
    junction,
)

OTHER_CALLS = ("compensation", "fallback", "remediation")
# By a path in the plan: what to call that part, and where it was written.
Places = dict[str, tuple[str, Place]]


def write(scope: Scope, at: Path, start: Place, places: Places) -> dict[str, Json]:
    _name_tasks(scope)
    tasks = [
        {"task_id": call.name} | _Writer(scope, call, call.place, places).task(call, (*at, "tasks", index), call.name)
        for index, call in enumerate(scope.calls)
    ]
    plan: dict[str, Json] = {"tasks": tasks}
    for index, (edge, place) in enumerate(scope.edges):
        places[show_path((*at, "edges", index))] = "edge", place
        plan.setdefault("edges", []).append(_Writer(scope, edge["target_task_id"], place, places).setting(edge))
    if scope.output is not None:
        places[show_path((*at, "output"))] = "output", (place := scope.returned_at or start)
        plan["output"] = _Writer(scope, None, place, places).template(scope.output)
    return plan


def _name_tasks(scope: Scope) -> None:
    taken = {*GIVEN, *(call.get("task_id") for call in scope.calls)}
    numbers = {call.name: count(2) for call in scope.calls}
    for call in scope.calls:
        if (chosen := call.get("task_id")) is not None:
            call.name = chosen
            continue
        stem = call.name
        while call.name in taken:
            call.name = f"{stem}_{next(numbers[stem])}"
        taken.add(call.name)


class _Writer:
    """Writes what one task, one edge or the output reads."""

    def __init__(self, scope: Scope, reader: Call | None, place: Place, places: Places) -> None:
        self._scope, self._reader, self._place, self._places = scope, reader, place, places
        # Tasks of which a field with a default was read. That alone would not need them to succeed.
        self._needed: list[Call] = []

    def task(self, call: Call, at: Path, label: str) -> dict[str, Json]:
        self._places[show_path(at)] = label, call.place
        self._place, work = call.place, call.work
        task: dict[str, Json]
        task = {"required_capability": work} if isinstance(work, str) else write(work, at, call.place, self._places)
        input = self.template(call.input)
        # A fallback with no input would take its task's.
        if call.input is not None and (input or at[-1] == "fallback"):
            task["input_payload"] = input
        conditions = [value for name, value, _ in call.settings if name == "when"]
        for name, value, self._place in sorted(call.settings, key=lambda setting: setting[0] in OTHER_CALLS):
            self._places[show_path((*at, name))] = f"{label}.{name}", self._place
            if name in OTHER_CALLS:
                other = _Writer(self._scope, call, self._place, self._places)
                task[name] = other.task(value, (*at, name), f"{label}.{name}")
            elif name == "requires":
                task[name] = list(dict.fromkeys([*task.get(name, ()), *self.setting(value)]))
            else:
                task[name] = self.setting(junction("all", *conditions) if name == "when" else value)
        if call is self._reader and (needed := [other.name for other in self._needed if other is not call]):
            task["requires"] = list(dict.fromkeys([*task.get("requires", ()), *needed]))
        return task

    def setting(self, value: Any) -> Json:
        if isinstance(value, Call):
            return self._root(value)
        if isinstance(value, SymbolicCondition):
            return self._condition(value)
        if isinstance(value, dict):
            return {key: (self.template if key == "items" else self.setting)(part) for key, part in value.items()}
        return [self.setting(part) for part in value] if isinstance(value, list) else self.template(value)

    def template(self, value: Any) -> Json:
        if isinstance(value, SymbolicValue):
            if value._default is MISSING:
                return {"$from": self._path(value)}
            self._needed += [value._origin] if isinstance(value._origin, Call) else []
            return {"$from": self._path(value), "default": self.template(value._default)}
        if isinstance(value, SymbolicTemplate):
            if value._op == "text":
                return {"$concat": self.template(value._parts)}
            written = self.template(value._parts[-1])
            for part in reversed(value._parts[:-1]):
                written = {"$from": self._path(part), "default": written}
            return written
        if isinstance(value, dict):
            if not any(key.startswith("$") for key in value):
                return {key: self.template(part) for key, part in value.items()}
            if holds_symbol(value):
                raise fault("a mapping with a key that starts with $ can hold only constants.", self._place)
            return {"$literal": value}
        return [self.template(part) for part in value] if isinstance(value, list) else value

    def _condition(self, condition: SymbolicCondition) -> Json:
        op, (source, *values) = condition._op, condition._parts
        if isinstance(source, SymbolicCondition):
            parts = [self._condition(part) for part in condition._parts]
            return {op: parts[0] if op == "not" else parts}
        written = {"source": self._path(source), "op": op} | ({"value": self.template(values[0])} if values else {})
        if source._default is MISSING or not values or holds_symbol(values):
            return written
        # A source cannot have a default, so the answer for a field that was left out is worked out now.
        given, otherwise = {"source": written["source"], "op": "exists"}, compare(source._default, op, values[0])
        if otherwise is None:
            return written
        return {"any": [{"not": given}, written]} if otherwise else {"all": [given, written]}

    def _path(self, value: SymbolicValue) -> Json:
        path = (self._root(value._origin), *value._path)
        return dotted(path) if all(part != "" and "." not in str(part) for part in path) else list(path)

    def _root(self, origin: Origin) -> str:
        if origin.scope is not None and origin.scope is not self._scope:
            what = "a parameter" if origin.name == "goal" else f'"{origin.name}"'
            cure = "A group reads only its own arguments, and gives only what it returns"
            raise fault(f"this reads {what} of another group, recipe or task. {cure}.", self._place)
        if not isinstance(origin, Inner):
            return origin.name
        if origin.call is None or origin.call is not self._reader:
            raise fault("an item or a round can be read only by the task of its own for_each or repeat.", self._place)
        return origin.name if origin.name == "item" else origin.call.name
