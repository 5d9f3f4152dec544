"""Checking every path against the goal's input and the executors' contracts, before anything runs."""

from collections.abc import Collection, Iterator
from typing import get_args

from synedrix.domain.catalog import Catalog, bound_key
from synedrix.domain.compiler.drafts import Draft, no_such_task
from synedrix.domain.conditions import (
    ORDERINGS,
    Comparison,
    Condition,
    Junction,
    Unknown,
    check_words,
    comparisons,
    evaluate,
    reads,
    within,
)
from synedrix.domain.contracts import Contract, NoSuchPath
from synedrix.domain.errors import Path, did_you_mean
from synedrix.domain.forms import Findings, suggest
from synedrix.domain.references import MISSING, Concat, Constant, Reference, Template, descend, dotted, references
from synedrix.domain.statuses import TASK_ENDINGS, ReasonCode
from synedrix.domain.values import Json, kind

_TEXT = frozenset({"string"})
_TEXT_OR_NULL = frozenset({"string", "null"})
_SOURCE_KINDS = {"starts_with": _TEXT, "contains": frozenset({"string", "array"})}


def check_dataflow(
    order: list[Draft], output: Template, goal: Json, known: Collection[str], catalog: Catalog, findings: Findings
) -> None:
    checker = _Checker(order, goal, known, catalog, findings)
    for draft in order:
        checker.check_task(draft)
    for read in references(output):
        checker.check_path(read, "input_unavailable", report_unknown_task=True)


def known_part(template: Template, goal: Json, at: Path, later: dict[Path, Template]) -> Json:
    """As much of an input as is known at submission. The rest is null here, and listed in `later` by its place."""
    if isinstance(template, Constant):
        return template.value
    if isinstance(template, dict):
        return {key: known_part(item, goal, (*at, key), later) for key, item in template.items()}
    if isinstance(template, list):
        return [known_part(item, goal, (*at, index), later) for index, item in enumerate(template)]
    if isinstance(template, Reference) and template.path[0] == "goal":
        if (value := descend(goal, template.path[1:])) is not MISSING:
            return value
        if template.default is not None:
            return known_part(template.default, goal, at, later)
    later[at] = template
    return None


class _Checker:
    def __init__(
        self, order: list[Draft], goal: Json, known: Collection[str], catalog: Catalog, findings: Findings
    ) -> None:
        self.goal, self.known, self.catalog, self.findings = goal, known, catalog, findings
        self.outputs = {
            draft.task.task_id: catalog.outputs.get(bound_key(draft.definition)) for draft in order if draft.definition
        }
        # Tasks that this goal's input switches off. Their inputs need not be there.
        self.off: set[str] = set()

    def check_task(self, draft: Draft) -> None:
        sound = True
        for condition in draft.conditions:
            valid = [self.check_path(read, "invalid_condition") for read in reads(condition)]
            sound &= all(valid)
            if all(valid):
                check_words(condition, self._words, self.findings.reporter("invalid_condition"))
                for comparison in comparisons(condition):
                    self._check_types(comparison)
        if self._is_off(draft, sound):
            self.off.add(draft.task.task_id)
        for part in (draft, *draft.alternatives):
            # A fallback that takes the task's own input shares its paths, whose problems are reported once.
            if part is draft or part.input is not draft.input:
                own = part is not draft
                valid = [self.check_path(read, "input_unavailable", own) for read in references(part.input)]
            if all(valid):
                self._check_input(part, draft.task.task_id not in self.off)

    def _is_off(self, draft: Draft, sound: bool) -> bool:
        if self.off:
            any_of = {link.source_task_id for link in draft.edges if link.accepts == "any_of"}
            strict = (link.source_task_id for link in draft.edges if link.accepts == "success")
            if (any_of and any_of <= self.off) or not self.off.isdisjoint(strict):
                return True
        if not (draft.guards and sound):
            return False
        parts = [part for guard in draft.guards for part in _conjuncts(guard)]
        answers = [(part, evaluate(part, within({"goal": self.goal}))) for part in parts if _reads_only_goal(part)]
        if any(answer is False for _, answer in answers):
            return True
        # Beside a part that reads a task, an unknown part may yet turn out not to matter.
        for part, answer in answers if len(answers) == len(parts) else ():
            if isinstance(answer, Unknown):
                self.findings.error("invalid_condition", next(comparisons(part)).at, answer.cause)
        return False

    def check_path(self, read: Reference, code: str, report_unknown_task: bool = False) -> bool:
        root, *rest = read.path
        if root == "goal":
            if rest[:1] == ["input"] or rest == ["submitter"]:
                return True
            message = "write goal.input… or goal.submitter"
        elif root not in self.known:
            if report_unknown_task:
                self.findings.error("unknown_task", read.at, no_such_task(str(root), self.known))
            return False
        elif rest[:1] == ["result"] or rest in (["status"], ["reason", "code"], ["reason", "message"]):
            try:
                self._kinds(read.path)
            except NoSuchPath as error:
                message = str(error)
            else:
                return True
        else:
            parts = ("result", "status", "reason.code", "reason.message")
            message = f"a task has {', '.join(parts)}.{did_you_mean(rest[0] if rest else '', parts)}"
        self.findings.error(code, read.at, f"{dotted(read.path)} never has a value: {message}")
        return False

    def _contract(self, path: Path) -> Contract | None:
        return self.outputs.get(str(path[0])) if path[1] == "result" else None

    def _kinds(self, path: Path) -> frozenset[str] | None:
        if path[0] == "goal":
            return None
        if path[1] != "result":
            return _TEXT if path[1] == "status" else _TEXT_OR_NULL
        contract = self._contract(path)
        return contract.kinds_at(path[2:]) if contract else None

    def _words(self, path: Path) -> list[Json] | None:
        if path[0] != "goal" and path[1:] == ("status",):
            return sorted(TASK_ENDINGS)
        if path[0] != "goal" and path[1:] == ("reason", "code"):
            return [*get_args(ReasonCode), None]
        contract = self._contract(path)
        return contract.words_at(path[2:]) if contract else None

    def _template_kinds(self, template: Template) -> frozenset[str] | None:
        if isinstance(template, Reference):
            return self._kinds(template.path) if template.default is None else None
        if isinstance(template, Concat):
            return _TEXT
        return frozenset({kind(template.value if isinstance(template, Constant) else template)})

    def _check_types(self, comparison: Comparison) -> None:
        op, value = comparison.op, comparison.value
        if not (left := self._kinds(comparison.source)):
            return
        wanted: Iterator[frozenset[str] | None] = iter([_SOURCE_KINDS.get(op)])
        if op in ("eq", "ne", *ORDERINGS):
            wanted = iter([self._template_kinds(value)])
        elif op in ("in", "not_in") and isinstance(value, Constant):
            wanted = (frozenset({kind(item)}) for item in value.value)
        if right := next((kinds for kinds in wanted if kinds and left.isdisjoint(kinds)), None):
            message = f"{dotted(comparison.source)} is {_either(left)}, but this {op} needs {_either(right)}"
            self.findings.error("invalid_condition", comparison.at, message)

    def _check_input(self, draft: Draft, will_run: bool) -> None:
        later: dict[Path, Template] = {}
        value = known_part(draft.input, self.goal, (), later)
        for template in later.values() if will_run else ():
            for read in references(template.parts if isinstance(template, Concat) else template):
                self._check_given(read)
        if not draft.definition:
            return
        contract, here = self.catalog.inputs[bound_key(draft.definition)], (*draft.at, "input_payload")
        name = f'the input of "{draft.task.required_capability}"'
        undecided = {place[:length] for place in later for length in range(len(place) + 1)}
        for breach in contract.breaches(value):
            if breach.by_keys or (will_run and breach.path not in undecided):
                self.findings.error("input_unavailable", here + breach.path, f"{name}: {breach.message}")
        for place, template in later.items():
            try:
                wanted, given = contract.kinds_at(place), self._template_kinds(template)
            except NoSuchPath:
                continue
            if given and wanted.isdisjoint(given):
                message = f"{name}: this must be {_either(wanted)}, but is {_either(given)}"
                self.findings.error("input_unavailable", here + place, message)

    def _check_given(self, read: Reference) -> None:
        if read.path[0] == "goal" and read.default is None and descend(self.goal, read.path[1:]) is MISSING:
            parent = descend(self.goal, read.path[1:-1])
            hint = suggest(read.path[-1], parent if isinstance(parent, dict) else ())
            message = f"{dotted(read.path)} is not in the goal's input.{hint or ' Give it, or add a default.'}"
            self.findings.error("input_unavailable", read.at, message)


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Junction) and condition.op == "all":
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition


def _reads_only_goal(condition: Condition) -> bool:
    return all(read.path[0] == "goal" for read in reads(condition))


def _either(kinds: frozenset[str]) -> str:
    return " or ".join(sorted(kinds))
