"""The table of commands, and the way from an error to an exit status."""

import functools
import inspect
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, NoReturn

import typer

from synedrix.cli import (
    approvals,
    assistant,
    audit,
    demo,
    goals,
    graph,
    insights,
    keys,
    lineage,
    plans,
    policy,
    projects,
    releases,
    schedules,
    servers,
    stack,
    tenants,
    webhooks,
)
from synedrix.cli.problems import RefusedFile, report
from synedrix.cli.terminal import Status, program
from synedrix.domain.errors import Refused, SynedrixError

Command = Callable[..., Any]

_COMMANDS: dict[str, Command] = {
    "demo": demo.demo,
    "init": projects.init,
    "up": stack.up,
    "down": stack.down,
    "info": stack.info,
    "console": stack.console,
    "validate": plans.validate,
    "plan": plans.preview,
    "run": plans.run,
    "submit": plans.submit,
    "replan": plans.replan,
    "upgrade": plans.upgrade,
    "status": goals.status,
    "list": goals.list_goals,
    "why": goals.why,
    "events": goals.events,
    "graph": graph.graph,
    "lineage": lineage.lineage,
    "forecast": insights.forecast,
    "insights": insights.insights,
    "registry": insights.registry,
    "ask": insights.ask,
    "pause": goals.pause,
    "resume": goals.resume,
    "cancel": goals.cancel,
    "approvals": approvals.inbox,
    "approve": approvals.approve,
    "reject": approvals.reject,
    "edit": approvals.edit,
    "resolve": approvals.resolve,
    "schemas": projects.schemas,
    "emit": projects.emit,
    "limits": tenants.limits,
    "retire": tenants.retire,
    "mcp": assistant.serve,
    "migrate": servers.migrate,
    "serve": servers.serve,
    "worker": servers.worker,
}


class _Group(NamedTuple):
    summary: str
    commands: dict[str, Command]


_GROUPS = {
    "policy": _Group("Apply, list and try rules.", {"apply": policy.apply, "list": policy.show, "test": policy.trial}),
    "schedules": _Group(
        "Submit goals at set times.", {"add": schedules.add, "list": schedules.show, "remove": schedules.remove}
    ),
    "release": _Group(
        "Seal, activate and roll back releases.",
        {
            "keygen": releases.keygen,
            "build": releases.build,
            "activate": releases.activate,
            "rollback": releases.rollback,
            "list": releases.show,
            "check": releases.check,
        },
    ),
    "audit": _Group("Export and verify a goal's record.", {"export": audit.export, "verify": audit.verify}),
    "webhooks": _Group(
        "Send events to a URL.",
        {
            "add": webhooks.add,
            "list": webhooks.show,
            "remove": webhooks.remove,
            "failures": webhooks.failures,
            "resend": webhooks.resend,
        },
    ),
    "projection": _Group("Look after the Neo4j projection.", {"status": lineage.status, "rebuild": lineage.rebuild}),
    "keys": _Group(
        "Create, list and revoke API keys.", {"create": keys.create, "list": keys.show, "revoke": keys.revoke}
    ),
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"synedrix {version('synedrix')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Durable, governed work for AI agents and ordinary code. Start with `synedrix demo`.

    Exit status: 0 done; 1 the goal did not complete; 2 refused; 3 the goal waits for a person; 4 no server.
    """


def _blocking(command: Command) -> Command:
    if not inspect.iscoroutinefunction(command):
        return command

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        import asyncio

        asyncio.run(command(**arguments))

    return run


def build() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        # A pretty traceback could show keys among its local variables.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name, command in _COMMANDS.items():
        app.command(name)(_blocking(command))
    for group_name, (summary, commands) in _GROUPS.items():
        group = typer.Typer(help=summary)
        app.add_typer(group, name=group_name)
        for name, command in commands.items():
            group.command(name)(_blocking(command))
    return app


def execute(arguments: list[str]) -> int:
    # Read here, because a usage error comes before any option is parsed.
    as_json = "--json" in arguments
    try:
        return int(build()(arguments or ["--help"], prog_name="synedrix", standalone_mode=False) or Status.DONE)
    except RefusedFile as refusal:
        return report(refusal.error, as_json, refusal.file)
    except SynedrixError as error:
        return report(error, as_json)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path.removeprefix("synedrix") if context else ""
        return report(Refused(f"{error.format_message()}\nSee `{program()}{command} --help`."), as_json)
    except typer.Abort:
        return Status.INTERRUPTED


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # httpx loads its own command line if it can, which would be a fifth of our start-up time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    sys.exit(execute(sys.argv[1:]))
