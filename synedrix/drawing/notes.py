"""What a task waits for, how it repeats and what undoes it, each in a few words."""

from collections.abc import Iterator
from datetime import timedelta

from synedrix.domain.plans.plan import PlanTask
from synedrix.domain.records import ASK, RECEIVE, TIMER, Task, TaskDefinition
from synedrix.domain.values import Json, brief, kind
from synedrix.domain.values.references import dotted
from synedrix.drawing.picture import in_words

AnyTask = TaskDefinition | PlanTask


def span(length: timedelta) -> str:
    seconds = max(length.total_seconds(), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{round(seconds / size, 0 if seconds >= 10 * size else 1):g} {unit}"
    return f"{seconds * 1000:.0f} ms"


def _shown(value: Json) -> str:
    """A value that is not known yet is its path, in braces."""
    if isinstance(value, dict) and "$from" in value:
        return f"{{{dotted(tuple(path)) if isinstance(path := value['$from'], list) else path}}}"
    if isinstance(value, dict) and isinstance(parts := value.get("$concat"), list):
        return "".join(map(_shown, parts))
    return value if isinstance(value, str) else brief(value)


def _input(task: AnyTask) -> dict[str, Json]:
    return task.input if isinstance(task, Task) and task.input and not task.has_instances else task.input_payload


def message_of(task: AnyTask) -> str:
    """The name and key that a `core.receive` waits for."""
    name, key = _input(task).get("name"), _input(task).get("key")
    return _shown(name or _input(task)) + ("" if key is None else f", key {_shown(key)}")


def _wait(task: AnyTask) -> Iterator[str]:
    input = _input(task)
    if task.required_capability == RECEIVE:
        yield f"✉ {message_of(task)}"
    elif task.required_capability == ASK:
        yield f"✎ {_shown(input.get('question', input))}"
    elif task.required_capability == TIMER and input.get("until") is not None:
        yield f"◷ until {_shown(input['until'])}"
    elif task.required_capability == TIMER:
        seconds = input.get("seconds", input)
        is_usable = kind(seconds) == "number" and 0 <= seconds < 10**9
        yield f"◷ {span(timedelta(seconds=float(seconds)))}" if is_usable else f"◷ {_shown(seconds)} s"


def notes_on(task: AnyTask) -> Iterator[str]:
    yield from _wait(task)
    items = task.items if isinstance(task, Task) else None
    if repeat := task.repeat:
        yield f"↻ until {in_words(repeat.until)}"
        most = f"at most {repeat.max_times:,}"
        pause = f", {span(timedelta(milliseconds=repeat.every_ms))} apart" if repeat.every_ms else ""
        yield (f"round {len(items):,} of {most}" if items else f"{most} rounds") + pause
    if each := task.for_each:
        yield f"≡ for each of {_shown(each.items)}"
        if items:
            yield f"{sum(item.status == 'succeeded' for item in items):,} of {len(items):,} succeeded"
    if task.race:
        has_lost = isinstance(task, Task) and task.reason and task.reason.code == "race_lost"
        has_won = isinstance(task, Task) and task.status == "succeeded"
        yield f"⚑ {'lost' if has_lost else 'won' if has_won else 'in'} the race {task.race}"
    if task.compensation:
        yield f"↶ undo with {task.compensation.required_capability}"
