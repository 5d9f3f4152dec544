"""Apps as one test sees them: owned by its tenant, with some code replaced."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from synedrix.domain.errors import did_you_mean
from synedrix.sdk.app import App
from synedrix.sdk.bindings import Binding
from synedrix.sdk.context import Context
from synedrix.sdk.signatures import CONTEXT_KEY

if TYPE_CHECKING:
    from synedrix.agents.agent import Agent


def apps_for(tenant: str, apps: Sequence[App], stubs: Mapping[str, object], used: Collection[str]) -> list[App]:
    """`used` has the capabilities that the plan names."""
    offered = {executor.capability for app in apps for executor in app.executors}
    extra = App("synedrix-stubs", tenant=tenant)
    for capability in sorted(stubs.keys() - offered):
        if capability not in used:
            # A misspelt stub would otherwise let the real tool run.
            hint = did_you_mean(capability, [*offered, *used])
            raise ValueError(f'"{capability}" is stubbed, but no app offers it and the plan does not use it.{hint}')
        extra.function(capability)(_open_to_any_input(_stand_in(stubs[capability], "ctx")))
    return [app for app in (*(_Copy(app, tenant, stubs) for app in apps), extra) if app.executors]


class _Copy(App):
    """A stub keeps the contracts, side-effect class and hooks of what it replaces, so it is governed alike."""

    def __init__(self, original: App, tenant: str, stubs: Mapping[str, object]) -> None:
        super().__init__(
            original.name, version=original.version, tenant=tenant, business_instance=original.business_instance
        )
        self._original = original
        self._stubs = stubs
        scope = "business_instance" if original.business_instance else "tenant"
        self._policies = [policy.model_copy(update={"scope": scope}) for policy in original._policies]

    def bindings(self) -> list[Binding]:
        return [self._adopt(binding) for binding in self._original.bindings()]

    def _adopt(self, binding: Binding) -> Binding:
        executor = binding.executor.model_copy(update={"app": self.full_name, "tenant_id": self.tenant})
        if executor.capability not in self._stubs:
            return replace(binding, executor=executor)
        stub, owner = self._stubs[executor.capability], getattr(binding.function, "__self__", None)
        if executor.agent and not executor.agent.remote and hasattr(stub, "bind_tools"):
            return replace(binding, executor=executor, function=cast("Agent", owner).with_model(stub).run)
        return replace(binding, executor=executor, function=_stand_in(stub, binding.signature.context_parameter))


def _stand_in(stub: object, context_parameter: str | None) -> Callable[..., Any]:
    """A stub is an exception to raise, a function to call, or else the result."""

    def call(**arguments: Any) -> object:
        if isinstance(stub, BaseException):
            raise stub
        if not callable(stub):
            return stub
        if context_parameter:
            context, name = arguments.pop(context_parameter), context_parameter.replace(CONTEXT_KEY, "ctx")
            if name in inspect.signature(stub).parameters:
                arguments[name] = context
        return stub(**arguments)

    return call


def _open_to_any_input(function: Callable[..., Any]) -> Callable[..., Any]:
    def stub(ctx: Context, **input: Any) -> Any:
        return function(ctx=ctx, **input)

    return stub
