"""Python that would give a wrong plan without touching a symbolic value, and so is looked for in the source."""

import ast
import inspect
import linecache
import sys
import threading
import warnings
from collections import ChainMap
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from synedrix.sdk.recipes.calls import Trace
from synedrix.sdk.recipes.faults import Place, fault, is_users
from synedrix.sdk.recipes.symbols import Symbolic, holds_symbol

_IS = (
    "`is`, `isinstance`, `type`, `hasattr` and `match` see a symbolic value, not the goal's. "
    "Write `with flow.when(value == None):`."
)
_THREAD = "in another thread or process, a call would run now. Tasks that share no value run side by side as it is."
_COROUTINE = "this async function is not declared in an app, so it would never run. Declare it, or write it with `def`."
_TRY = (
    "a task runs later, so `try` cannot catch its failure. Give it a retry, fallback or compensation, "
    'or write `with flow.when(flow.outcome(task).status == "failed"):`.'
)
_LEAVES = (
    "Python runs a flow.when block whatever its condition, so this would always leave it. Move it below the block."
)
_MUTATORS = ("append", "extend", "insert", "update", "setdefault", "add", "pop", "remove", "clear")
_CHANGES = (
    'Python runs a flow.when block whatever its condition, so "{}" would always be changed. '
    "Give each value a name of its own, and below the block choose with flow.either(a, b)."
)


@contextmanager
def guarding(trace: Trace) -> Iterator[None]:
    """Sees each of the user's functions begin and end. Under a profiler, which has the one hook, it sees nothing."""
    own = {_code_of(entry[2]): capability for app in trace.apps for capability, entry in app._declared.items()}

    def see(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code in own and is_users(frame) and frame.f_back:
            message = f'this would run "{own[frame.f_code]}" now. Call what its decorator returned, or use flow.call.'
            raise fault(message, Place(frame.f_back.f_code.co_filename, frame.f_back.f_lineno))
        if event == "call" and _hands_work_on(frame):
            raise fault(_THREAD)
        if event == "return" and is_users(frame):
            trace.last_return = Place(frame.f_code.co_filename, frame.f_lineno)
            for line, message in _misuses(frame, trace):
                fault(message, Place(frame.f_code.co_filename, line))

    if sys.getprofile():
        yield
        return
    sys.setprofile(see)
    try:
        yield
    finally:
        sys.setprofile(None)


@contextmanager
def refusing_coroutines() -> Iterator[None]:
    """The body of one that is not declared never runs, and nor would its calls. Python warns as it drops it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "coroutine .* was never awaited")
        yield
    for each in caught:
        if "was never awaited" in str(each.message):
            fault(_COROUTINE, Place(each.filename, each.lineno))
        else:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)


def _hands_work_on(frame: FrameType) -> bool:
    """Only what the user's code starts counts, and not the threads that a library keeps for itself."""
    if frame.f_code.co_name not in ("start", "submit", "map") or not (frame.f_back and is_users(frame.f_back)):
        return False
    is_a_library = "site-packages" in frame.f_back.f_code.co_filename
    return not is_a_library and isinstance(frame.f_locals.get("self"), threading.Thread | Executor)


def _code_of(function: Any) -> CodeType | None:
    function = inspect.unwrap(function)
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def _misuses(frame: FrameType, trace: Trace) -> Iterator[tuple[int, str]]:
    file, names = frame.f_code.co_filename, ChainMap(frame.f_locals, frame.f_globals)
    nodes = _nodes(frame.f_code, "".join(linecache.getlines(file, frame.f_globals)))
    for node in nodes:
        if any(_is_symbolic(operand, names, Place(file, node.lineno) in trace.calling) for operand in _inspected(node)):
            yield node.lineno, _IS
        elif isinstance(node, ast.Try | ast.TryStar) or (isinstance(node, ast.With) and _suppresses(node)):
            if any(Place(file, line) in trace.calling for line in range(node.lineno, _end(node.body[-1]) + 1)):
                yield node.lineno, _TRY
        elif isinstance(node, ast.With):
            opened = {Place(file, item.context_expr.lineno) for item in node.items}
            if opened & trace.branching:
                yield from _branch_misuses(node, nodes, frame.f_code)


@lru_cache(maxsize=256)
def _nodes(code: CodeType, source: str) -> list[ast.stmt | ast.expr]:
    """Those on the code's own lines, in their order."""
    lines = {line for _, _, line in code.co_lines()}
    nodes = [node for node in _parsed(source) if node.lineno in lines]
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))


@lru_cache(maxsize=8)
def _parsed(source: str) -> list[ast.stmt | ast.expr]:
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt | ast.expr)]
    except SyntaxError:
        # A notebook's cell, or a file that has been edited since it was imported.
        return []


def _end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _suppresses(block: ast.With) -> bool:
    called = (item.context_expr.func for item in block.items if isinstance(item.context_expr, ast.Call))
    return any(ast.unparse(function) in ("suppress", "contextlib.suppress") for function in called)


def _inspected(node: ast.AST) -> list[ast.expr]:
    """What Python judges here by its identity or its class."""
    match node:
        case ast.Compare(ops=ops) if any(isinstance(op, ast.Is | ast.IsNot) for op in ops):
            return [node.left, *node.comparators]
        case (
            ast.Call(func=ast.Name(id="isinstance" | "type" | "hasattr"), args=[subject, *_])
            | ast.Match(subject=subject)
        ):
            return [subject]
    return []


def _is_symbolic(operand: ast.expr, names: Mapping[str, object], makes_a_task: bool) -> bool:
    if isinstance(operand, ast.Name):
        return isinstance(names.get(operand.id), Symbolic)
    parts = list(ast.walk(operand))
    values = (names.get(part.id) for part in parts if isinstance(part, ast.Name))
    return (makes_a_task and any(isinstance(part, ast.Call) for part in parts)) or any(
        holds_symbol(value) or (inspect.ismodule(value) and value.__name__ == "synedrix.flow") for value in values
    )


def _branch_misuses(block: ast.With, nodes: list[ast.stmt | ast.expr], code: CodeType) -> Iterator[tuple[int, str]]:
    first, last = block.body[0].lineno, _end(block)
    inside = [node for node in nodes if first <= node.lineno <= last]
    loops = [node for node in inside if isinstance(node, ast.For | ast.While)]
    around = [
        _end(node) for node in nodes if isinstance(node, ast.For | ast.While) and node.lineno < first <= _end(node)
    ]
    named = [node for node in nodes if isinstance(node, ast.Name)]
    earlier = {node.id for node in named if node.lineno < first and isinstance(node.ctx, ast.Store)}
    earlier.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    for node in inside:
        in_own_loop = any(loop.lineno <= node.lineno <= _end(loop) for loop in loops)
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break | ast.Continue) and not in_own_loop):
            yield node.lineno, _LEAVES
        elif name := _changed(node):
            # Below a loop, each turn but the last has been overwritten.
            ends = [last] if name in earlier else around
            if any(_is_read_below(end, name, nodes) for end in ends):
                yield node.lineno, _CHANGES.format(name)


def _is_read_below(line: int, name: str, nodes: list[ast.stmt | ast.expr]) -> bool:
    """Before it is given a new value that owes nothing to the old."""
    kinds = ast.Name | ast.Assign | ast.AnnAssign | ast.AugAssign
    for node in (node for node in nodes if node.lineno > line and isinstance(node, kinds)):
        if uses := [part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id == name]:
            return isinstance(node, ast.AugAssign) or any(isinstance(use.ctx, ast.Load) for use in uses)
    return False


def _changed(node: ast.AST) -> str | None:
    """The name whose value this replaces or alters."""
    match node:
        case ast.Name(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
            while isinstance(node, ast.Subscript | ast.Attribute):
                node = node.value
            return node.id if isinstance(node, ast.Name) else None
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)) if method in _MUTATORS:
            return name
    return None
