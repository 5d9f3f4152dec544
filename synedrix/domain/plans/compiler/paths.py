"""What a path can hold, as far as the contracts say before anything runs."""

from typing import get_args

from synedrix.domain.errors import Path, did_you_mean
from synedrix.domain.plans.compiler.drafts import Draft
from synedrix.domain.plans.recipes import schema_of_fields
from synedrix.domain.plans.structure import GIVEN
from synedrix.domain.registry.catalog import SUB_GOAL, Catalog, bound_key
from synedrix.domain.statuses import TASK_ENDINGS, ReasonCode
from synedrix.domain.values import Json, kind
from synedrix.domain.values.contracts import Contract, NoSuchPath
from synedrix.domain.values.references import Reference, Template, parse_template, references

TEXT = frozenset({"string"})
_TEXT_OR_NULL = frozenset({"string", "null"})
_PARTS = ("result", "status", "reason.code", "reason.message")
_ITEM = schema_of_fields(
    {"item": {}, "status": {"type": "string", "enum": sorted(TASK_ENDINGS)}, "reason": {}, "result": {}}
)
_ITEMS = Contract({"type": "array", "items": _ITEM})
_ROUND = Contract({"type": "integer"})
_MESSAGE = schema_of_fields(dict.fromkeys(("name", "key", "message_id", "sender"), "string"))
_GOAL = Contract(schema_of_fields({"input": {}, "submitter": "string", "scheduled_for": "string", "message": _MESSAGE}))


def shape_of(written: Json) -> Contract:
    """What is known of a template's value with nothing looked up: its keys, and the types of its constants."""

    def schema(part: Json) -> Json:
        if not isinstance(part, dict):
            return {"type": kind(part)}
        if any(key.startswith("$") for key in part):
            return {"type": "string"} if "$concat" in part else {}
        return schema_of_fields({key: schema(value) for key, value in part.items()})

    return Contract(schema(written))


class Paths:
    def __init__(self, order: list[Draft], parameters: Contract | None, catalog: Catalog) -> None:
        self.parameters, self._catalog = parameters, catalog
        self._definitions = {draft.task.task_id: draft.definition for draft in order}
        # The list of the task that is being checked.
        self.items: Template | None = None
        # While a task may read itself: which parts, of one call and not of all its items or rounds.
        self.own: tuple[Draft, tuple[str, ...]] | None = None
        self._loops = {draft.task.task_id for draft in order if draft.task.repeat}
        self._lists = {draft.task.task_id for draft in order if draft.task.for_each}
        self._outputs = {
            draft.task.task_id: catalog.outputs.get(bound_key(draft.definition)) for draft in order if draft.definition
        }
        self._outputs |= {
            draft.task.task_id: shape_of(draft.task.output) for draft in order if draft.task.tasks is not None
        }
        self._of_one_call = dict(self._outputs)
        for name in self._lists:
            each = one.schema if (one := self._outputs.get(name)) else {}
            # A skipped item's result is null.
            items = {"anyOf": [each, {"type": "null"}]}
            self._outputs[name] = Contract({"type": "array", "items": items, "$defs": each.get("$defs", {})})

    def _contract(self, path: Path) -> tuple[Contract | None, Path]:
        """The contract that describes a path, and the path within it. Raises `NoSuchPath`."""
        root, *rest = path
        if self.own and root == (own := self.own[0]).task.task_id:
            if not rest or rest[0] not in self.own[1]:
                raise NoSuchPath(f"of its own task, this can read only {' and '.join(self.own[1])}")
            if rest[0] == "result":
                return self._of_one_call.get(str(root)), path[2:]
            return self._catalog.inputs[bound_key(own.definition)] if own.definition else None, path[2:]
        if root == "item":
            if self.own and self.own[0].task.repeat:
                return _ROUND, path[1:]
            if self.items is None:
                raise NoSuchPath("only a task with for_each has an item, and the input and until of one with repeat")
            if isinstance(self.items, Reference) and self.items.default is None:
                return self._contract((*self.items.path, 0, *rest))
            return None, ()
        if root == "goal":
            if not rest or rest[0] not in _GOAL.schema["properties"]:
                raise NoSuchPath("write goal.input…, goal.submitter, goal.scheduled_for or goal.message…")
            return (self.parameters, path[2:]) if rest[0] == "input" else (_GOAL, path[1:])
        if rest[:1] == ["result"]:
            return self._outputs.get(str(root)), path[2:]
        if rest[:1] == ["items"] and (root in self._lists or root in self._loops):
            return _ITEMS, path[2:]
        if rest not in (["status"], ["reason", "code"], ["reason", "message"]):
            raise NoSuchPath(f"a task has {', '.join(_PARTS)}.{did_you_mean(rest[0] if rest else '', _PARTS)}")
        return None, ()

    def kinds(self, path: Path) -> frozenset[str] | None:
        """Raises `NoSuchPath`."""
        contract, within = self._contract(path)
        if path[0] not in ("goal", "item") and path[1] in ("status", "reason"):
            return TEXT if path[1] == "status" else _TEXT_OR_NULL
        return contract.kinds_at(within) if contract else None

    def secret(self, path: Path) -> Path | None:
        """The place of a secret that this path is sure to carry."""
        if path[0] not in GIVEN and path[1:2] == ("items",) and path[3:4] == ("result",):
            return self.secret((path[0], "result", *path[2:3] * (path[0] in self._lists), *path[4:])) and path
        contract, within = self._contract(path)
        if (found := contract.secret_at(within) if contract else None) is not None:
            return (*path, *found[len(within) :])
        task = self._definitions.get(str(path[0])) if path[1:2] == ("result",) else None
        if not task or task.executor.type != "workflow":
            return None
        recipe = task.input_payload.get("recipe") if task.required_capability == SUB_GOAL else task.required_capability
        return path if self._is_in_output(recipe, within[bool(task.for_each) :]) else None

    def _is_in_output(self, recipe: Json, path: Path, depth: int = 0) -> bool:
        """Whether a recipe's output has, at or below this path, a secret that one of its tasks returned."""
        offers = self._catalog.by_capability.get(recipe) if isinstance(recipe, str) and depth < 5 else None
        if not (offers and (found := offers[0].recipe)):
            return False
        tasks = {t.get("task_id"): t.get("required_capability") for t in found.plan["tasks"] if isinstance(t, dict)}
        part = parse_template(found.plan.get("output"), (), lambda *_: None)
        while path and isinstance(part, dict) and path[0] in part:
            part, path = part[str(path[0])], path[1:]
        for read in references(part) if isinstance(part, Reference) or not path else ():
            capability, within = tasks.get(read.path[0]), (*read.path[2:], *path)
            for source in (
                self._catalog.by_capability.get(str(capability), [])[:1] if "result" in read.path[1:2] else ()
            ):
                contract = self._catalog.outputs.get(source.key)
                if self._is_in_output(capability, within, depth + 1) or (
                    contract and contract.secret_at(within) is not None
                ):
                    return True
        return False

    def words(self, path: Path) -> list[Json] | None:
        if path[0] not in ("goal", "item") and path[1:] in (("status",), ("reason", "code")):
            return sorted(TASK_ENDINGS) if path[1] == "status" else [*get_args(ReasonCode), None]
        contract, within = self._contract(path)
        return contract.words_at(within) if contract else None
