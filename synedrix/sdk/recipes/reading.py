"""Running a recipe's function for its plan, and having the compiler check that."""

import copy
import inspect
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from synedrix.domain.errors import Problem, Refused
from synedrix.domain.plans.compiler import Submission, compile_plan
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.values import Json, decode, encode
from synedrix.domain.values.contracts import Contract
from synedrix.sdk.recipes.calls import TRACE, Scope, Trace
from synedrix.sdk.recipes.faults import FOUND, Place, RecipeError, fault, here, raised_at
from synedrix.sdk.recipes.guards import guarding, refusing_coroutines
from synedrix.sdk.recipes.symbols import COMPUTE, JOIN, holds_symbol, type_of
from synedrix.sdk.recipes.types import Type, misfit, schema_for_input
from synedrix.sdk.recipes.writing import Places, write
from synedrix.sdk.signatures import Signature, closed
from synedrix.sources import configured_limits, to_json

if TYPE_CHECKING:
    from synedrix.sdk.app import App

_log = logging.getLogger(__name__)
_MODEL = "a model checks its fields at once, and a symbolic value has none yet. Write a dict, or use model_construct."
_NOT_LOADED = " Is its app loaded (--app MOD:APP)?"
_NOT_DECLARED = " Declare it above the recipe or, if another app offers it, list it in `uses`."


@dataclass(frozen=True)
class Reading:
    plan: dict[str, Json]
    # Of its input and its output.
    schemas: list[Json]
    apps: list["App"]
    places: Places

    def check(self, elsewhere: Collection[str]) -> None:
        """Tasks of the capabilities that are offered `elsewhere` are checked only when a goal is submitted."""
        offered = [e for app in self.apps for e in app.executors if e.capability not in elsewhere]
        tenant = next((app.tenant for app in self.apps if app.tenant), "any")
        instance = next((app.business_instance for app in self.apps if app.business_instance), None)
        submission = Submission(tenant, "any", instance, parameters=Contract(self.schemas[0]))
        limits, unknown = configured_limits(), tuple(f'no executor offers "{name}".' for name in elsewhere)
        try:
            warnings = compile_plan(to_json(self.plan, limits), submission, Catalog(offered), limits).warnings
        except Refused as refusal:
            if errors := [self._placed(p) for p in refusal.errors if not p.message.startswith(unknown)]:
                raise RecipeError(errors) from None
            warnings = refusal.warnings
        for warning in map(self._placed, warnings):
            _log.warning("%s: %s", warning.path, warning.message)

    def _placed(self, problem: Problem) -> Problem:
        around = (path for path in self.places if not path or f"{problem.path}.".startswith((f"{path}.", f"{path}[")))
        label, place = self.places[path := max(around, key=len)]
        what, message = label + problem.path.removeprefix(path), problem.message.replace(_NOT_LOADED, _NOT_DECLARED)
        return place.problem(problem.code, f"{what}: {message}" if what else message)


def read(capability: str, function: Callable[..., Any], apps: Sequence["App"]) -> Reading:
    start, signature = here(), signature_of(function)
    parameters = closed(schema_for_input(signature.input_shape))
    for name, described in parameters["properties"].items():
        if name not in parameters.get("required", ()) and "default" not in described:
            raise fault(f'the default of "{name}" must be a fixed value that JSON can hold.')
    trace, given = Trace(list(apps), {capability: signature}), Type.of(parameters, sparse=True)
    places: Places = {"": ("", start)}
    found: list[Problem] = []
    tracing, finding = TRACE.set(trace), FOUND.set(found)
    try:
        with guarding(trace), refusing_coroutines():
            scope = trace.run(function, {name: given.at(name) for name in inspect.signature(function).parameters})
        for name, _, place in trace.unopened.values():
            fault(f"this has no effect by itself. Write `with flow.{name}(…):` around the calls.", place)
    except Exception as error:
        if not (found or _explain(error)):
            raise
    finally:
        TRACE.reset(tracing)
        FOUND.reset(finding)
    if found:
        raise RecipeError(list(dict.fromkeys(found)))
    _check_output(scope, signature, start)
    schemas = decode(encode([parameters, signature.output_schema]))
    return Reading(write(scope, (), start, places), schemas, trace.apps, places)


def signature_of(function: Callable[..., Any]) -> Signature:
    """Of a recipe or a group."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise fault("this only describes a plan, so write it with `def`, and call async functions without `await`.")
    if inspect.isgeneratorfunction(function):
        raise fault("this must return its output, not yield it.")
    for each in inspect.signature(function).parameters.values():
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise fault(f'input is passed by name, so "{each.name}" must be one named parameter.')
    if (signature := Signature(function)).context_parameter:
        raise fault("this has no Context, as it runs when the app loads. Read flow.goal, or use it in a function.")
    return signature


def _explain(error: Exception) -> bool:
    """Notes a fault if a library has choked on a symbolic value."""
    if isinstance(error, ValidationError) and any(holds_symbol(each["input"]) for each in error.errors()):
        message = _MODEL
    elif isinstance(error, TypeError) and "Symbolic" in str(error):
        message = f"this needs a value that does not exist until a goal runs ({error}). {COMPUTE}. {JOIN}."
    else:
        return False
    fault(message, raised_at(error))
    return True


def _check_output(scope: Scope, signature: Signature, start: Place) -> None:
    schema = copy.deepcopy(signature.output_schema or {})
    # In a mapping that is written out, a key too many is a mistake.
    wanted = Type.of(closed(schema) if isinstance(scope.output, dict) else schema)
    if found := misfit(type_of(scope.output), wanted, ("output",)):
        raise fault(f"this does not fit the return type: {found}", scope.returned_at or start, "input_unavailable")
