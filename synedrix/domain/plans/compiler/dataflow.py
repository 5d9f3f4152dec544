"""Checking every path against the goal's input and the executors' contracts, before anything runs."""

from collections.abc import Collection, Iterator

from synedrix.domain.errors import Path
from synedrix.domain.plans.compiler.drafts import Draft, no_such_task
from synedrix.domain.plans.compiler.paths import TEXT, Paths
from synedrix.domain.plans.compiler.waits import check_wait
from synedrix.domain.plans.structure import GIVEN
from synedrix.domain.records import ASK, RECEIVE, TIMER
from synedrix.domain.registry.catalog import Catalog, bound_key
from synedrix.domain.values import Json, kind
from synedrix.domain.values.conditions import (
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
from synedrix.domain.values.contracts import Contract, NoSuchPath
from synedrix.domain.values.effort import counting
from synedrix.domain.values.forms import Findings, suggest
from synedrix.domain.values.python import SECRET_CURE
from synedrix.domain.values.references import (
    MISSING,
    Concat,
    Constant,
    Reference,
    Template,
    descend,
    dotted,
    references,
)

_SOURCE_KINDS = {"starts_with": TEXT, "contains": frozenset({"string", "array"})}


@counting()
def check_dataflow(
    order: list[Draft],
    output: Template,
    goal: Json,
    parameters: Contract | None,
    known: Collection[str],
    catalog: Catalog,
    findings: Findings,
    accepted: Collection[str],
    passed_on: bool = False,
) -> None:
    """The tasks in `accepted` have an input that is already stored, perhaps from before a rule that would refuse it."""
    checker = _Checker(goal, Paths(order, parameters, catalog), known, catalog, findings)
    for draft in order:
        checker.check_task(draft, draft.task.task_id in accepted)
    checker.paths.items = checker.paths.own = None
    for read in references(output):
        if checker.check_path(read, "input_unavailable", report_unknown_task=True) and passed_on:
            checker.check_secret(read)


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
        if template.default is not None and template.path[1:2] == ("input",) and "input" in goal:
            return known_part(template.default, goal, at, later)
    later[at] = template
    return None


class _Checker:
    def __init__(self, goal: Json, paths: Paths, known: Collection[str], catalog: Catalog, findings: Findings) -> None:
        self.goal, self.paths, self.known, self.catalog, self.findings = goal, paths, known, catalog, findings
        # Tasks that this goal's input switches off. Their inputs need not be there.
        self.off: set[str] = set()

    def check_task(self, draft: Draft, accepted: bool) -> None:
        self.paths.items = self.paths.own = None
        if draft.items is not None:
            self._check_list(draft, draft.items)
        sound = [self._check_condition(condition) for condition in draft.conditions]
        if self._is_off(draft, all(sound)):
            self.off.add(draft.task.task_id)
        if draft.task.repeat:
            self._check_loop(draft)
        for part in (draft, *draft.alternatives):
            # A fallback that takes the task's own input shares its paths, whose problems are reported once.
            if part is draft or part.input is not draft.input:
                own = part is not draft
                valid = [self.check_path(read, "input_unavailable", own) for read in references(part.input)]
            if all(valid):
                self._check_input(part, draft.task.task_id not in self.off, accepted)
        if undo := draft.compensation:
            self.paths.own = draft, ("result", "input")
            valid = [self.check_path(read, "input_unavailable", True) for read in references(undo.input)]
            if all(valid):
                self._check_input(undo, draft.task.task_id not in self.off, accepted)

    def _check_condition(self, condition: Condition) -> bool:
        valid = [self.check_path(read, "invalid_condition") for read in reads(condition)]
        if all(valid):
            check_words(condition, self.paths.words, self.findings.reporter("invalid_condition"))
            for comparison in comparisons(condition):
                self._check_types(comparison)
        return all(valid)

    def _check_loop(self, draft: Draft) -> None:
        self.paths.own = draft, ("result",)
        if draft.until:
            self._check_condition(draft.until)
        for read in references(draft.input):
            if read.path[0] == draft.task.task_id and read.default is None:
                message = f"{dotted(read.path)} is from the round before, and the first has none. Add a default."
                self.findings.error("input_unavailable", read.at, message)

    def check_secret(self, read: Reference) -> None:
        if secret := self.paths.secret(read.path):
            message = f"{dotted(secret)} is a secret, which is stored as a mask. {SECRET_CURE}"
            self.findings.error("input_unavailable", read.at, message)

    def _check_list(self, draft: Draft, items: Template) -> None:
        valid = [self.check_path(read, "input_unavailable") for read in references(items)]
        # Of a list that is at fault nothing is known, so its items' paths bring no more problems.
        self.paths.items = []
        if not all(valid):
            return
        if isinstance(items, Reference) and (kinds := self._template_kinds(items)) and "array" not in kinds:
            self.findings.error("input_unavailable", items.at, f"for_each needs a list, and this is {_either(kinds)}")
            return
        self.paths.items = items
        for read in references(items) if not draft.guards else ():
            self._check_given(read)

    def _is_off(self, draft: Draft, sound: bool) -> bool:
        if self.off:
            any_of = {link.source_task_id for link in draft.edges if link.accepts == "any_of"}
            strict = (link.source_task_id for link in draft.edges if link.accepts == "success")
            if (any_of and any_of <= self.off) or not self.off.isdisjoint(strict):
                return True
        if not (draft.guards and sound) or self.paths.parameters:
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
        root = read.path[0]
        if root not in GIVEN and root not in self.known:
            if report_unknown_task:
                self.findings.error("unknown_task", read.at, no_such_task(str(root), self.known))
            return False
        try:
            self.paths.kinds(read.path)
        except NoSuchPath as error:
            self.findings.error(code, read.at, f"{dotted(read.path)} never has a value: {error}")
            return False
        return True

    def _template_kinds(self, template: Template) -> frozenset[str] | None:
        if isinstance(template, Reference):
            return self.paths.kinds(template.path) if template.default is None else None
        if isinstance(template, Concat):
            return TEXT
        return frozenset({kind(template.value if isinstance(template, Constant) else template)})

    def _check_types(self, comparison: Comparison) -> None:
        op, value = comparison.op, comparison.value
        if not (left := self.paths.kinds(comparison.source)):
            return
        wanted: Iterator[frozenset[str] | None] = iter([_SOURCE_KINDS.get(op)])
        if op in ("eq", "ne", *ORDERINGS):
            wanted = iter([self._template_kinds(value)])
        elif op in ("in", "not_in") and isinstance(value, Constant):
            wanted = (frozenset({kind(item)}) for item in value.value)
        if right := next((kinds for kinds in wanted if kinds and left.isdisjoint(kinds)), None):
            message = f"{dotted(comparison.source)} is {_either(left)}, but this {op} needs {_either(right)}"
            self.findings.error("invalid_condition", comparison.at, message)

    def _check_input(self, draft: Draft, will_run: bool, accepted: bool) -> None:
        later: dict[Path, Template] = {}
        value = known_part(draft.input, self.goal, (), later)
        for template in later.values() if will_run else ():
            for read in references(template.parts if isinstance(template, Concat) else template):
                self._check_given(read)
                self.check_secret(read)
        if not draft.definition:
            return
        contract, here = self.catalog.inputs[bound_key(draft.definition)], (*draft.at, "input_payload")
        name = f'the input of "{draft.task.required_capability}"'
        if will_run and not accepted and draft.task.required_capability in (TIMER, RECEIVE, ASK):
            check_wait(draft, value, later, self.findings)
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
        if self.paths.parameters:
            return
        if read.path[:2] == ("goal", "input") and read.default is None and descend(self.goal, read.path[1:]) is MISSING:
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
    return all(read.path[:2] in (("goal", "input"), ("goal", "submitter")) for read in reads(condition))


def _either(kinds: frozenset[str]) -> str:
    return " or ".join(sorted(kinds))
