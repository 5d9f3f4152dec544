"""All that these tests import from modules that are not public. When one of those moves, only this file changes."""

from unittest.mock import MagicMock

import typer.main

from synedrix.api.server import create_app
from synedrix.cli.root import build
from synedrix.local.control import temporary
from synedrix.local.programs import program
from synedrix.settings import Settings
from synedrix.testing import plugin
from synedrix.testing.runner import PlanRunner

__all__ = ["PlanRunner", "Settings", "commands", "openapi", "plugin", "program", "temporary"]


def commands():
    return typer.main.get_command(build())


def openapi():
    return create_app(MagicMock(settings=Settings())).openapi()
