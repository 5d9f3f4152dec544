"""What the body of an `@app.recipe` says beyond calls: conditions, lists, loops, groups, waits and a task's fields."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import Any, ParamSpec, TypeVar, cast

from pydantic import PydanticUserError

from synedrix.domain.records import ASK, RECEIVE, TIMER
from synedrix.domain.statuses import EdgeType
from synedrix.domain.values.conditions import OPERATORS
from synedrix.domain.values.contracts import schema_fault
from synedrix.sdk.recipes.calls import Call, Inner, by_name, call_of, current, is_result
from synedrix.sdk.recipes.declared import Declared, positional
from synedrix.sdk.recipes.faults import fault, here
from synedrix.sdk.recipes.reading import signature_of
from synedrix.sdk.recipes.symbols import (
    Origin,
    Symbolic,
    SymbolicTemplate,
    SymbolicValue,
    comparison,
    condition_of,
    holds_symbol,
    plain,
    type_of,
)
from synedrix.sdk.recipes.types import ANY, TEXT, Type, misfit, schema_for_input
from synedrix.sdk.recipes.writing import OTHER_CALLS
from synedrix.sdk.shapes import Shape
from synedrix.sdk.signatures import closed

__all__ = [
    "ask",
    "call",
    "condition",
    "edge",
    "either",
    "for_each",
    "goal",
    "group",
    "outcome",
    "plan",
    "race",
    "receive",
    "repeat",
    "requires",
    "task",
    "text",
    "wait",
    "when",
]

T = TypeVar("T")
P = ParamSpec("P")
# Fields that the call itself gives, or a function of their own.
_NOT_SETTINGS = ("required_capability", "input_payload", "tasks", "edges", "output", "for_each", "repeat")

goal: Any = SymbolicValue(Origin("goal", None), (), ANY)
"""The goal that runs: its `submitter`, `scheduled_for`, `message` and `input`."""


def call(capability: str, input: object = None, /, **arguments: object) -> Any:
    """A task by the name of its capability, as for an agent. Its input is the arguments, or one mapping."""
    if not isinstance(capability, str):
        raise fault('flow.call takes the name of a capability, such as "support.answer".')
    if input is not None and arguments:
        raise fault("give the input as named arguments or as one mapping, and not both.")
    return current().call(capability, arguments if input is None else input)


def task(result: T, /, **fields: Any) -> T:
    """Gives a call any field of a task in a plan, such as `retry`, `approval` or `compensation`, and returns it."""
    if not is_result(result):
        raise fault("flow.task takes a call first, as in flow.task(charge(order.total), retry=3).")
    made = call_of(result)
    for name, value in fields.items():
        if name in _NOT_SETTINGS:
            raise fault(f"{name} is not set here. It comes from the call, or from flow.group, for_each or repeat.")
        made.set(name, _other_call(made, name, value) if name in OTHER_CALLS else _setting(name, value))
    return result


def when(condition: object, /) -> AbstractContextManager[None]:
    """The tasks in this block are skipped unless the condition holds."""
    trace = current()
    trace.branching.add(here())
    return trace.block("when", condition_of(condition))


def requires(first: object, /, *others: object) -> AbstractContextManager[None]:
    """The tasks in this block run only once these have succeeded."""
    return current().block("requires", [call_of(each) for each in (first, *others)])


def for_each(
    items: Sequence[Any], body: Callable[[Any], T], /, *, max_items: int, concurrency: int | None = None, **fields: Any
) -> list[T]:
    """Makes the call in `body(item)` for each element, and gives the list of results."""
    trace, listed = current(), plain(items)
    if "array" not in (kind := type_of(listed)).kinds:
        raise fault(f"for_each needs a list, and this is {' or '.join(sorted(kind.kinds))}.", code="input_unavailable")
    item = Inner("item", trace.scope)
    element = SymbolicValue(item, (), kind.at(0) if isinstance(listed, Symbolic) else ANY)
    made = item.call = trace.one_call("for_each", body, _taken("for_each", body, element))
    limits = {"max_items": max_items} | ({} if concurrency is None else {"concurrency": concurrency})
    made.set("for_each", {"items": listed, **plain(limits)})
    return cast(list[T], task(SymbolicValue(made, ("result",), Type.list_of(made.returns)), **fields))


def repeat(
    body: Callable[..., T],
    /,
    *,
    until: Callable[..., object],
    max_times: int,
    every_ms: int | timedelta | None = None,
    **fields: Any,
) -> T:
    """Makes the call in `body(last, round)` until `until(result, round)` holds. Each may take fewer arguments."""
    trace = current()
    last, item = Inner("the round before", trace.scope), Inner("item", trace.scope)
    round = SymbolicValue(item, (), Type.of({"type": "integer"}))
    made = trace.one_call("repeat", body, _taken("repeat", body, SymbolicValue(last, ("result",), ANY), round))
    last.call = item.call = made
    result = SymbolicValue(made, ("result",), made.returns)
    done = condition_of(until(*_taken("until", until, result, round)))
    limits = {"max_times": max_times} | ({} if every_ms is None else {"every_ms": every_ms})
    made.set("repeat", {"until": done, **_setting("repeat", limits)})
    return cast(T, task(result, **fields))


def group(body: Callable[P, T], /) -> Callable[P, T]:
    """Each call of the function becomes one task, which runs the calls in it as a sub-goal."""
    hinted, signature = Type.of(signature_of(body).input_schema), inspect.signature(body)

    @functools.wraps(body)
    def make(*arguments: P.args, **named: P.kwargs) -> T:
        trace = current()
        try:
            bound = signature.bind(**by_name(body.__name__, positional(body), arguments, named))
        except TypeError as error:
            raise fault(f"{body.__name__}: {error}.", code="input_unavailable") from None
        bound.apply_defaults()
        input = plain(bound.arguments)
        types = {name: type_of(value) for name, value in input.items()}
        for name, given in types.items():
            if found := misfit(given, hinted.at(name), (name,)):
                raise fault(f"{body.__name__}: {found}", code="input_unavailable")
            types[name] = hinted.at(name) if given.kinds == ANY.kinds else given
        scope = trace.run(body, types)
        return cast(T, trace.add(body.__name__, scope, input, type_of(scope.output)))

    return make


def wait(seconds: float | timedelta | None = None, /, *, until: datetime | str | None = None, **fields: Any) -> Any:
    """A timer, for so long or until a time."""
    length = _count(seconds, timedelta(seconds=1))
    return task(current().call(TIMER, _given(seconds=length, until=until)), **fields)


def receive(name: str, /, key: object = None, schema: object = None, **fields: Any) -> Any:
    """Waits for a message, and gives its `payload`, `message_id` and `sender`. `schema` is a type or JSON Schema."""
    schema, payload = _described(schema, lambda schema: schema)
    returns = Type.record({"payload": payload, "message_id": TEXT, "sender": TEXT})
    input = _given(name=name, key=key, schema=schema)
    return task(current().call(RECEIVE, input, name if isinstance(name, str) else "", returns), **fields)


def ask(question: str, /, schema: object, context: object = None, **fields: Any) -> Any:
    """Puts a form to a person, and gives the `answer` and its `principal`. `schema` is a type or JSON Schema."""
    schema, answer = _described(schema, closed)
    returns = Type.record({"answer": answer, "principal": TEXT})
    return task(current().call(ASK, _given(question=question, schema=schema, context=context), "", returns), **fields)


def race(first: object, second: object, /, *others: object, name: str | None = None) -> None:
    """Of these waiting tasks the first to succeed wins, and the others are skipped."""
    taken = {made.get("race") for made in current().scope.calls}
    unused = next(free for n in range(1, len(taken) + 2) if (free := f"race_{n}") not in taken)
    for each in (first, second, *others):
        call_of(each).set("race", unused if name is None else _setting("race", name))


def edge(source: object, target: object, edge_type: EdgeType, condition: object = None) -> None:
    """An edge written out, such as a `governance` edge."""
    written = {"source_task_id": call_of(source), "target_task_id": call_of(target), "edge_type": plain(edge_type)}
    guard = {} if condition is None else {"condition": condition_of(condition)}
    current().scope.edges.append((written | guard, here()))


def outcome(result: object, /) -> Any:
    """How a task ended: its `status` and `reason`, the `items` of a list or loop and, for its compensation, `input`."""
    return SymbolicValue(call_of(result), (), ANY)


def either(first: T, second: Any, /, *others: Any) -> T:
    """The first that has a value. Only the last may be a constant, which is then the default."""
    given = plain([first, second, *others])
    nested = (each._parts if isinstance(each, SymbolicTemplate) and each._op == "either" else [each] for each in given)
    parts = [part for each in nested for part in each]
    if not all(isinstance(part, SymbolicValue) for part in parts[:-1]):
        raise fault("only the last argument of flow.either may be one that always has a value.")
    return cast(T, SymbolicTemplate("either", parts))


def text(*parts: object) -> str:
    """The parts joined. What is not text is written as JSON."""
    return cast(str, SymbolicTemplate("text", plain(parts)))


def condition(source: object, op: str, /, *value: object) -> Any:
    """A comparison that Python has no operator for: `in`, `not_in`, `contains`, `starts_with` or `exists`."""
    if op not in OPERATORS or len(value) != (op != "exists"):
        raise fault(
            f"give one of {' '.join(OPERATORS)}, and then a value for all but exists.", code="invalid_condition"
        )
    return comparison(source, op, *value)


def plan(recipe: Callable[..., Any], /) -> dict[str, Any]:
    """The plan that a recipe's function gave. It reads the parameters as `goal.input`."""
    found = recipe._declared_in._declared[recipe._declared_as][1].recipe if isinstance(recipe, Declared) else None
    if not found:
        raise TypeError("flow.plan takes a function that has @app.recipe")
    return copy.deepcopy(found.plan)


def _setting(name: str, value: Any) -> Any:
    if name == "when":
        return condition_of(value)
    if name in ("requires", "requires_any", "after"):
        return [call_of(each) for each in (value if isinstance(value, list | tuple) else [value])]
    if name in ("task_id", "race") and not isinstance(value, str):
        raise fault(f"{name} must be fixed text.")
    if name == "retry" and isinstance(value, int):
        return {"max_attempts": value}
    if isinstance(value, Mapping):
        return {key: _setting(key, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_setting(name, part) for part in value]
    return plain(_count(value, timedelta(milliseconds=1)) if str(name).endswith("_ms") else value)


def _other_call(owner: Call, name: str, body: Any) -> Call:
    trace = current()
    if name == "fallback" and isinstance(body, Declared | str):
        # Named alone, it takes the task's own input.
        if isinstance(body, Declared):
            trace.use(body._declared_in)
        capability = body if isinstance(body, str) else body._declared_as
        return Call(name, None, capability, None, ANY, here(), [])
    result = [SymbolicValue(owner, ("result",), owner.returns)] if name == "compensation" else []
    return trace.other_call(name, body, _taken(name, body, *result))


def _taken(what: str, function: Any, *offered: object) -> Sequence[object]:
    """As many of the arguments as the function asks for."""
    if isinstance(function, Symbolic) or not callable(function):
        raise fault(f"{what} takes a function. Put `lambda:` or `lambda value:` before this.")
    parameters = inspect.signature(function).parameters
    names = function._declared_names if isinstance(function, Declared) else positional(function)
    # One with a default is the function's own, as in `lambda item, pool=pool: …`.
    wanted = sum(parameters[name].default is inspect.Parameter.empty for name in names)
    if names and offered and not wanted:
        raise fault(f'it is not clear whether a {what} should fill "{names[0]}", which has a default. Use a lambda.')
    if wanted > len(offered):
        raise fault(f"the function of a {what} takes at most {len(offered)} arguments, not {wanted}.")
    return offered[:wanted]


def _described(schema: Any, finish: Callable[[Any], Any]) -> tuple[Any, Type]:
    if schema is None or isinstance(schema, Symbolic):
        return schema, ANY
    if not isinstance(schema, Mapping):
        try:
            schema = finish(schema_for_input(Shape(schema)))
        except PydanticUserError:
            raise fault("schema must be a JSON Schema, or a type that describes JSON.") from None
    written = plain(schema)
    return written, ANY if holds_symbol(written) or schema_fault(written) else Type.of(written, sparse=True)


def _given(**arguments: object) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not None}


def _count(length: object, unit: timedelta) -> object:
    if not isinstance(length, timedelta):
        return length
    return length / unit if length % unit else length // unit
