"""What an app's decorators return."""

import inspect
import sys
from collections.abc import Callable
from functools import reduce
from types import MethodType
from typing import TYPE_CHECKING, Any

from synedrix.sdk.recipes.calls import TRACE, by_name

if TYPE_CHECKING:
    from synedrix.sdk.app import App

_STATE = ("_declared_in", "_declared_as", "_declared_function")
_OWN = frozenset((*_STATE, "_declared_names", "__call__", "__get__", "__reduce_ex__"))


class Declared:
    """In a recipe, a call of it is a task. Anywhere else it passes for the function, to `inspect` and `==` too.

    Its attributes are the function's own and not copies, since a function may keep state in them.
    """

    __slots__ = (*_STATE, "__weakref__")

    def __init__(self, app: "App", capability: str, function: Callable[..., Any]) -> None:
        self._declared_in, self._declared_as, self._declared_function = app, capability, function

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        app, capability, function = self._declared_in, self._declared_as, self._declared_function
        if trace := TRACE.get():
            trace.use(app)
            input = by_name(name := function.__name__, self._declared_names, arguments, named)
            return trace.call(capability, input, name if name.isidentifier() else "")
        if app._declared[capability][1].recipe:
            # Its body would call the tools themselves, with no policy and no record.
            goal = f'{{"recipe": "{capability}", "input": {{…}}}}'
            raise TypeError(f"{function.__name__} is a recipe. Call it in another, or submit {goal}")
        return function(*arguments, **named)

    @property
    def _declared_names(self) -> list[str]:
        """The parameters that a recipe can fill by position. The worker gives the context."""
        context = self._declared_in._declared[self._declared_as][3].context_parameter
        return [name for name in positional(self._declared_function) if name != context]

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name in _OWN else getattr(self._declared_function, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in _OWN:
            object.__setattr__(self, name, value)
        else:
            setattr(self._declared_function, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._declared_function, name)

    def __get__(self, instance: object, owner: type | None = None) -> object:
        function = self._declared_function
        binds = hasattr(type(function), "__get__") and not isinstance(function, MethodType | staticmethod)
        return MethodType(self, instance) if binds and instance is not None else self

    def __eq__(self, other: object) -> bool:
        return bool(self._declared_function == undeclared(other))

    def __hash__(self) -> int:
        return hash(self._declared_function)

    def __reduce_ex__(self, protocol: object) -> Any:
        """By name where this has taken the function's, and otherwise as the function."""
        function = self._declared_function
        name, module = getattr(function, "__qualname__", ""), sys.modules.get(function.__module__)
        named: object = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
        return name if named is self else (undeclared, (function,))

    def __repr__(self) -> str:
        return repr(self._declared_function)


def declared(app: "App", capability: str, function: Any) -> Any:
    """A class, or an object with no name, is more than its call, so it stays as it is."""
    is_plain = hasattr(function, "__name__") and not isinstance(function, type)
    return Declared(app, capability, function) if is_plain else function


def undeclared(function: Any) -> Any:
    return function._declared_function if isinstance(function, Declared) else function


def positional(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
