"""`python -m tests.released.freeze VERSION` writes `tests/released/VERSION/`, from that release's own source."""

import asyncio
import gzip
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import synedrix
from tests.released import scenes
from tests.released.finishing import finish
from tests.released.installation import HERE, installation, until
from tests.released.internals import temporary
from tests.released.surface import describe_package

COMMITS = {"0.1.0": "0d3f8e9"}
KEYS = {
    "root": "--tenant acme --role admin",
    "alice": "--tenant acme --role submitter",
    "bob": "--tenant acme --role approver",
    "carol": "--tenant acme --role approver --role finance",
    "nora": "--tenant acme --role submitter --business-instance north --capability shop.*",
    "revoked": "--tenant acme --role admin",
    "zack": "--tenant zeta --role submitter",
    "zoe": "--tenant zeta --role approver",
    "operator": "--platform --role admin",
}
LISTS = ["goals?limit=1000", "approvals?status=any&limit=1000", "policies", "schedules", "deployments"]
COMMANDS = ["keys list --tenant acme --json", "keys list --platform --json", "limits --tenant acme --json"]


def objection(version, source):
    """Why the package in `source` may not be frozen as this version, if it may not."""
    if version not in COMMITS:
        return f"Add the commit of {version} to COMMITS first."

    def git(*words):
        return subprocess.run(["git", *words, "--", "."], cwd=source, capture_output=True)

    if git("diff", "--quiet", COMMITS[version]).returncode or git("ls-files", "--others", "--exclude-standard").stdout:
        return f"{source} is not the source of {version}, which is commit {COMMITS[version]}."
    return None


def client_source():
    """The files that its client loads. Asked of a new process, since this one has loaded far more."""
    loaded = "(module.__file__ for name, module in sys.modules.items() if name.partition('.')[0] == 'synedrix')"
    program = f"import sys; from synedrix import Client; print(*{loaded}, sep='\\n')"
    files = map(Path, subprocess.check_output([sys.executable, "-P", "-c", program], text=True).splitlines())
    return {str(file.relative_to(Path(synedrix.__file__).parents[1])): file.read_text() for file in sorted(files)}


async def set_up(site):
    project, signing_key = site.folder / "project", site.folder / "release.key"
    await site.command("migrate")
    for name, options in KEYS.items():
        key = json.loads(await site.command("keys", "create", "--name", name, *options.split(), "--json"))
        site.keys[name] = key["api_key"]
        if name == "revoked":
            await site.command("keys", "revoke", key["key_id"])
    await site.command("limits", "--tenant", "acme", "--concurrency", 50)
    await site.command("init", project)
    printed = await site.command("release", "keygen", signing_key)
    site.env["SYNEDRIX_RELEASE_KEYS"] = re.search(r"SYNEDRIX_RELEASE_KEYS=(\w+)", printed)[1]
    await site.command("release", "build", project, "--key", signing_key)

    message = {"role": "assistant", "content": json.dumps(scenes.PROPOSED)}
    site.inbox.answer = {"id": "1", "object": "chat.completion", "choices": [{"index": 0, "message": message}]}
    options = json.dumps({"base_url": site.inbox_url, "api_key": "none"})
    await site.serve(SYNEDRIX_PLANNER_MODEL="openai:planner", SYNEDRIX_PLANNER_OPTIONS=options)
    root = site.client("root")
    await site.client("operator").activate(project / "release.json")
    await root.apply_policy(scenes.POLICY | {"rules": scenes.POLICY["rules"][:1]})
    await root.apply_policy(scenes.POLICY)
    await root.apply_policy({"policy_id": "north", "business_instance_id": "north", "rules": scenes.POLICY["rules"]})
    return await root.add_webhook(f"{site.inbox_url}/hooks", event_types=["goal.failed"])


async def answers_about(site, goals):
    asked = [("root", f"/v1/{path}") for path in [*LISTS, "policies?policy_id=payments", "webhooks"]]
    asked += [(who, f"/v1/{path}") for who in ("nora", "zack") for path in LISTS]
    for known in goals.values():
        goal = await site.client(known["reader"]).goal(known["goal_id"])
        versions = range(1, goal.graph.graph_version + 1)
        parts = ["", "/events?limit=1000", "/outcomes", "/tool-calls", "/audit", "/audit/verification"]
        parts += [f"{part}?version={version}" for part in ("", "/plan") for version in versions]
        asked += [(known["reader"], f"/v1/goals/{goal.goal_id}{part}") for part in parts]
    return [{"who": who, "path": path, "text": await site.get(who, path)} for who, path in asked]


async def populate(site):
    webhook = await set_up(site)
    # With no allow-list it delivers nothing, so the deliveries stay due.
    worker = site.work(SHOP_HANGS="1", SYNEDRIX_WEBHOOK_ALLOW="")

    async def offered():
        found = {executor.capability for executor in await site.client("alice").executors() if executor.available}
        return found >= {"desk.ship", "payments.refund"}

    await until(offered)
    stage = scenes.Stage(site)
    await stage.with_a_worker()
    worker.kill()
    worker.wait()
    await stage.with_no_worker()
    project = site.folder / "project"
    files = [file for file in project.rglob("*.*") if file.is_file() and file.suffix in (".py", ".json")]
    return {
        "keys": site.keys,
        "release_key": site.env["SYNEDRIX_RELEASE_KEYS"],
        "webhook_secret": webhook.secret,
        "project": {file.name: file.read_text() for file in files if file.parent == project},
        "goals": stage.goals,
        "keyed": {"plan": scenes.KEYED, "idempotency_key": "order 1042/é"},
        "invocation": scenes.INVOCATION,
        "commands": {line: await site.command(*line.split()) for line in COMMANDS},
        "calls_before": site.calls(),
    }


async def freeze(stack, scratch):
    for name in ("before", "after"):
        (scratch / name).mkdir()
    async with installation(stack, scratch / "before") as site:
        facts = await populate(site)
        answers = await answers_about(site, facts["goals"])
        dump, openapi = site.dump(), await site.get("root", "/openapi.json")
    async with installation(stack, scratch / "after") as site:
        await site.restore(dump, facts)
        facts |= {"endings": await finish(site, facts["goals"]), "calls_after": site.calls()}
    return {
        "database.sql": dump,
        "answers.json": json.dumps(answers, indent=1),
        "facts.json": json.dumps(facts, indent=1),
        "openapi.json": openapi,
        "client.json": json.dumps(client_source(), indent=1),
        "surface.json": json.dumps(describe_package(), indent=1),
    }


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if refusal := objection(sys.argv[1], Path(synedrix.__file__).parent):
        sys.exit(refusal)
    if (target := HERE / sys.argv[1]).exists():
        sys.exit(f"{target} exists, and what is frozen is never replaced.")
    with tempfile.TemporaryDirectory() as scratch, temporary(home=Path(scratch, "home"), worker=False) as stack:
        files = asyncio.run(freeze(stack, Path(scratch)))
    target.mkdir()
    for name, text in files.items():
        (target / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
