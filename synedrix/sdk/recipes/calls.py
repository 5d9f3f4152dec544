"""The calls that a recipe's body has made."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from synedrix.domain.values.contracts import NoSuchPath
from synedrix.sdk.recipes.faults import Place, callers, fault, here
from synedrix.sdk.recipes.symbols import Origin, SymbolicValue, holds_symbol, plain, type_of
from synedrix.sdk.recipes.types import ANY, Type, misfit
from synedrix.sdk.signatures import Signature

if TYPE_CHECKING:
    from synedrix.sdk.app import App

# A field of a task, its value, and where that was given.
Setting = tuple[str, Any, Place]


@dataclass
class Scope:
    """The body of a recipe or of a group."""

    calls: list["Call"] = field(default_factory=list)
    edges: list[tuple[dict[str, Any], Place]] = field(default_factory=list)
    # What the open `with` blocks give to each call.
    blocks: list[Setting] = field(default_factory=list)
    output: Any = None
    returned_at: Place | None = None


@dataclass(eq=False)
class Call(Origin):
    """`name` is a suggestion until the plan is written, and then the task's id."""

    work: str | Scope
    input: Any
    # Of one call, even where the task is one for each item.
    returns: Type
    place: Place
    settings: list[Setting]

    def set(self, name: str, value: object) -> None:
        if name not in ("when", "requires") and self.get(name) is not None:
            raise fault(f'"{self.name}" already has {name}. To nest one in another, put it in a @flow.group.')
        self.settings.append((name, value, here()))

    def get(self, name: str) -> Any:
        return next((value for given, value, _ in self.settings if given == name), None)


@dataclass(eq=False)
class Inner(Origin):
    """An item, a round's number or the round before. They are read before their call is made, and only by it."""

    call: Call | None = None


@dataclass
class Trace:
    """One reading of one recipe."""

    apps: list["App"]
    # The recipe itself, which its app does not offer yet.
    own: Mapping[str, Signature]
    scope: Scope = field(default_factory=Scope)
    # The lines that made a task, at any depth, and those that opened a `flow.when`.
    calling: set[Place] = field(default_factory=set)
    branching: set[Place] = field(default_factory=set)
    # Blocks that no `with` has entered yet.
    unopened: dict[int, Setting] = field(default_factory=dict)
    last_return: Place | None = None

    def use(self, app: "App") -> None:
        if app not in self.apps:
            self.apps.append(app)

    def call(self, capability: str, input: object, name: str = "", returns: Type | None = None) -> SymbolicValue:
        """A capability that is not known here is left for the compiler to refuse."""
        offers = (app._declared[capability][3] for app in self.apps if capability in app._declared)
        signature, input = self.own.get(capability) or next(offers, None), plain(input)
        if signature:
            _check_arguments(capability, input, Type.of(signature.input_schema))
        returns = returns or (Type.of(signature.output_schema) if signature else ANY)
        return self.add(name or capability.rpartition(".")[2], capability, input, returns)

    def add(self, name: str, work: str | Scope, input: object, returns: Type) -> SymbolicValue:
        name = re.sub(r"[^\w-]", "_", name)[:190] or "task"
        call = Call(name, self.scope, work, input, returns, here(), list(self.scope.blocks))
        self.scope.calls.append(call)
        self.calling.update(callers())
        return SymbolicValue(call, ("result",), returns)

    def run(self, body: Callable[..., Any], types: Mapping[str, Type]) -> Scope:
        """A recipe's or a group's body, on parameters of these types."""
        around, scope = self.scope, Scope()
        self.scope, goal = scope, Origin("goal", scope)
        try:
            output = body(**{name: SymbolicValue(goal, ("input", name), type) for name, type in types.items()})
        finally:
            self.scope = around
        scope.returned_at = self.last_return
        scope.output = plain(output, scope.returned_at)
        return scope

    def one_call(self, what: str, body: Callable[..., Any], arguments: Sequence[object]) -> Call:
        """The only task that a body makes."""
        before = len(self.scope.calls)
        returned = body(*arguments)
        if len(made := self.scope.calls[before:]) != 1:
            cure = "@flow.group" if what in ("for_each", "repeat") else "recipe"
            raise fault(f"the function of a {what} must make one task, not {len(made)}. Put several in a {cure}.")
        if returned is not None and not (is_result(returned) and returned._origin is made[0]):
            raise fault(f"the function of a {what} must return its task's whole result, or nothing.")
        return made[0]

    def other_call(self, what: str, body: Callable[..., Any], arguments: Sequence[object]) -> Call:
        """A compensation, fallback or remediation, which is part of another task and not one of the plan's."""
        blocks, self.scope.blocks = self.scope.blocks, []
        call = self.one_call(what, body, arguments)
        self.scope.blocks = blocks
        if isinstance(call.work, Scope):
            raise fault(f"a {what} cannot be a group. Make it a recipe.")
        self.scope.calls.pop().scope = call
        return call

    def block(self, name: str, value: object) -> AbstractContextManager[None]:
        setting = name, value, here()
        self.unopened[id(setting)] = setting
        return self._opened(setting)

    @contextmanager
    def _opened(self, setting: Setting) -> Iterator[None]:
        del self.unopened[id(setting)]
        self.scope.blocks.append(setting)
        try:
            yield
        finally:
            self.scope.blocks.pop()


TRACE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current() -> Trace:
    if not (trace := TRACE.get()):
        raise fault("this describes a plan, so it works only in the body of an @app.recipe.")
    return trace


def is_result(value: object) -> bool:
    return isinstance(value, SymbolicValue) and isinstance(value._origin, Call) and value._path == ("result",)


def call_of(value: object) -> Call:
    """The task that a value comes from."""
    if not (isinstance(value, SymbolicValue) and isinstance(value._origin, Call)):
        raise fault("this must be a task: what a call of a declared function, or of flow.call, returned.")
    return value._origin


def by_name(function: str, names: Sequence[str], arguments: Sequence[object], named: dict[str, Any]) -> dict[str, Any]:
    if len(arguments) > len(names):
        raise fault(f"{function} takes {len(names)} arguments by position ({', '.join(names)}), not {len(arguments)}.")
    placed = dict(zip(names, arguments, strict=False))
    if twice := next((name for name in placed if name in named), None):
        raise fault(f'{function} is given "{twice}" twice.')
    return placed | named


def _check_arguments(capability: str, input: Any, wanted: Type) -> None:
    """Constants, and missing or unknown arguments, are the compiler's to find."""
    for name, value in input.items() if isinstance(input, dict) else [(None, input)]:
        try:
            parameter = wanted if name is None else wanted.at(name)
        except NoSuchPath:
            continue
        if holds_symbol(value) and (found := misfit(type_of(value), parameter, (name or "it",))):
            raise fault(f'the input of "{capability}": {found}', code="input_unavailable")
