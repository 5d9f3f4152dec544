"""Mistakes in a recipe, each with its place in the user's code."""

import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from synedrix.domain.errors import Problem, Refused

_LIBRARIES = sys.stdlib_module_names | {"pydantic", "pydantic_core", "typing_extensions", "typing_inspection"}
# Those of the recipe that is being read. They are kept, so that an `except` in it cannot hide one.
FOUND: ContextVar[list[Problem] | None] = ContextVar("faults", default=None)


class RecipeError(Refused):
    """A recipe's function does not describe a valid plan."""


class Place(NamedTuple):
    file: str
    line: int

    def problem(self, code: str, message: str) -> Problem:
        file = Path(self.file)
        shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        return Problem(code, message, f"{shown}:{self.line}", self.line)


def is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package != "synedrix" and package not in _LIBRARIES


def callers() -> Iterator[Place]:
    """Where the user's code stands now, from the inside out."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if is_users(frame):
            yield Place(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back


def here() -> Place:
    return next(callers(), Place("<unknown>", 0))


def raised_at(error: BaseException) -> Place | None:
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    return next((Place(frame.f_code.co_filename, line) for frame, line in frames if is_users(frame)), None)


def fault(message: str, place: Place | None = None, code: str = "invalid_document") -> RecipeError:
    problem = (place or here()).problem(code, message)
    if (found := FOUND.get()) is not None:
        found.append(problem)
    return RecipeError([problem])
