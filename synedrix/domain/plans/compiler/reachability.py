"""Cycles, and tasks that can never run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from synedrix.domain.errors import Path
from synedrix.domain.plans.compiler.drafts import Draft
from synedrix.domain.values import Json, brief
from synedrix.domain.values.conditions import Comparison, Condition, compare
from synedrix.domain.values.forms import Findings
from synedrix.domain.values.references import Constant, dotted

_OPPOSITES = {"eq": "ne", "lt": "ge", "gt": "le", "in": "not_in", "exists": "absent"}
_OPPOSITES |= {after: before for before, after in _OPPOSITES.items()}
# Forgetting a fact can only miss a warning, and it keeps a long chain linear.
_MOST_FACTS = 32


def topological_order(drafts: dict[str, Draft], findings: Findings) -> list[Draft]:
    """Sources first. Each cycle is reported, then cut so that the other checks can go on."""
    # What a fallback or a remediation reads counts too: it becomes an edge just when the goal is already in trouble.
    sources = {
        name: {need.source: need.at for part in (*draft.alternatives, draft) for need in part.needs}
        for name, draft in drafts.items()
    }
    if _in_order(sources):
        return list(drafts.values())
    for _ in range(10):
        try:
            return [drafts[name] for name in TopologicalSorter(sources).static_order() if name in drafts]
        except CycleError as error:
            cycle = error.args[1]
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "…", *cycle[-9:]]
        at = sources[cycle[1]].pop(cycle[0])
        findings.error("cycle", at, f"these tasks wait for each other: {' → '.join(shown)}")
    return list(drafts.values())


def _in_order(sources: dict[str, dict[str, Path]]) -> bool:
    """Most plans are written sources first, and need no sorting."""
    seen: set[str] = set()
    for name, needed in sources.items():
        if not seen.issuperset(needed):
            return False
        seen.add(name)
    return True


@dataclass(frozen=True, eq=False)
class _Fact:
    """Something that must be so for a task to run."""

    path: Path
    op: str
    value: Json

    def __str__(self) -> str:
        return f"{dotted(self.path)} {self.op}" + ("" if self.op in ("exists", "absent") else f" {brief(self.value)}")


def check_reachability(order: list[Draft], findings: Findings) -> None:
    own = {draft.task.task_id: [fact for guard in draft.guards for fact in _facts(guard, True)] for draft in order}
    mentions = Counter(fact.path for facts in own.values() for fact in facts)
    succeeded = {path[0]: _Fact(path, "eq", "succeeded") for path in mentions if path[1:] == ("status",)}
    implied: dict[str, list[_Fact]] = {}
    dead: dict[str, str] = {}
    for draft in order if mentions else ():
        name = draft.task.task_id
        strict = [link.source_task_id for link in draft.edges if link.accepts == "success"]
        any_of = [link.source_task_id for link in draft.edges if link.accepts == "any_of"]
        facts = [fact for fact in own[name] if mentions[fact.path] > 1 or fact.path[0] in succeeded]
        facts += (succeeded[source] for source in strict if source in succeeded)
        facts += (fact for source in strict for fact in implied[source])
        implied[name] = list(dict.fromkeys(facts))[:_MOST_FACTS]
        if source := next((source for source in strict if source in dead), None):
            dead[name] = f'it needs "{source}", which can never run'
        elif any_of and all(source in dead for source in any_of):
            dead[name] = "none of its requires_any can ever run"
        elif clash := _clash(implied[name], set(implied[strict[0]] if strict else ())):
            dead[name] = f"it needs both {clash[0]} and {clash[1]}. To join an either/or, use requires_any"

    if dead:
        _report(order, dead, findings)


def _report(order: list[Draft], dead: dict[str, str], findings: Findings) -> None:
    sources = {link.source_task_id for draft in order for link in draft.edges}
    finals = [draft for draft in order if draft.task.task_id not in sources]
    for draft in order:
        if why := dead.get(draft.task.task_id):
            findings.warn("unreachable_task", draft.at, f'"{draft.task.task_id}" can never run: {why}.')
    if all(draft.task.task_id in dead for draft in finals):
        name = finals[0].task.task_id
        findings.error("no_terminal_path", finals[0].at, f'no final task can run. "{name}" cannot: {dead[name]}.')


def _facts(condition: Condition, holds: bool) -> Iterator[_Fact]:
    if isinstance(condition, Comparison):
        op = condition.op if holds else _OPPOSITES.get(condition.op)
        if op and isinstance(condition.value, Constant):
            yield _Fact(tuple(map(str, condition.source)), op, condition.value.value)
    elif condition.op == "not":
        yield from _facts(condition.parts[0], not holds)
    elif (condition.op == "all") == holds or len(condition.parts) == 1:
        for part in condition.parts:
            yield from _facts(part, holds)


def _clash(facts: list[_Fact], agreed: set[_Fact]) -> tuple[_Fact, _Fact] | None:
    """Two facts that exclude each other. Those in `agreed` were compared with each other at a source."""
    earlier = [fact for fact in facts if fact in agreed]
    for fact in facts:
        if fact not in agreed:
            for other in earlier:
                if fact.path == other.path and (_rules_out(fact, other) or _rules_out(other, fact)):
                    return other, fact
            earlier.append(fact)
    return None


def _rules_out(one: _Fact, other: _Fact) -> bool:
    if one.op == "absent":
        return other.op != "absent"
    if other.op in ("exists", "absent"):
        return False
    if one.op in ("eq", "in"):
        values = [one.value] if one.op == "eq" else one.value
        return len(values) <= 100 and not any(compare(value, other.op, other.value) for value in values)
    if one.op in ("gt", "ge") and other.op in ("lt", "le"):
        return not compare(one.value, "le" if (one.op, other.op) == ("ge", "le") else "lt", other.value)
    return False
