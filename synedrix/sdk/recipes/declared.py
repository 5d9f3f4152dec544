"""What an app's decorators return."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any

from synedrix.sdk.recipes.calls import TRACE, by_name

if TYPE_CHECKING:
    from synedrix.sdk.app import App


class Declared:
    """In a recipe, a call of it is a task. Anywhere else it passes for the function, to `inspect` and `==` too."""

    __wrapped__: Callable[..., Any]

    def __init__(self, app: "App", capability: str, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._app, self._capability = app, capability

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if trace := TRACE.get():
            trace.use(self._app)
            input = by_name(self.__name__, self._names, arguments, named)
            return trace.call(self._capability, input, self.__name__ if self.__name__.isidentifier() else "")
        if self._app._declared[self._capability][1].recipe:
            # Its body would call the tools themselves, with no policy and no record.
            goal = f'{{"recipe": "{self._capability}", "input": {{…}}}}'
            raise TypeError(f"{self.__name__} is a recipe. Call it in another, or submit {goal}")
        return self.__wrapped__(*arguments, **named)

    @property
    def _names(self) -> list[str]:
        """The parameters that a recipe can fill by position. The worker gives the context."""
        context = self._app._declared[self._capability][3].context_parameter
        return [name for name in positional(self.__wrapped__) if name != context]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.__wrapped__.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None or inspect.ismethod(self.__wrapped__) else MethodType(self, instance)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == undeclared(other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> str:
        return str(self.__qualname__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def declared(app: "App", capability: str, function: Any) -> Any:
    """A class, or an object with no name, is more than its call, so it stays as it is."""
    is_plain = hasattr(function, "__name__") and not isinstance(function, type)
    return Declared(app, capability, function) if is_plain else function


def undeclared(function: Any) -> Any:
    return function.__wrapped__ if isinstance(function, Declared) else function


def positional(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
