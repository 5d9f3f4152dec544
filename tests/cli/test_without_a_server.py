import json
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import synedrix
from synedrix.cli.terminal import safe
from tests.cli.support import ECHO, environment, shell

MISTAKEN = """\
tasks:
  - task_id: first
    required_capability: core.ecko
  - task_id: second
    required_capability: core.echo
    requires: [frist]
"""


def test_the_version_is_the_packages(cli):
    assert cli("--version").out == f"synedrix {version('synedrix')}\n"


@pytest.mark.parametrize("module", ["synedrix", "synedrix.cli", "synedrix.testing.plugin"])
def test_importing_loads_nothing_heavy(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"asyncpg", "fastapi", "httpx", "pydantic", "rich", "temporalio"}


def test_every_public_name_loads_and_no_other_does():
    assert [getattr(synedrix, name).__name__ for name in synedrix.__all__] == synedrix.__all__
    assert not hasattr(synedrix, "Clint")


def test_validate_reports_every_problem_with_its_line(cli):
    Path("plan.yaml").write_text(MISTAKEN)
    done = cli("validate", "plan.yaml")
    assert (done.status, done.out) == (2, "")
    first, second = done.err.splitlines()
    assert first.startswith(
        'plan.yaml:3  unknown_capability: no executor offers "core.ecko". Did you mean "core.echo"?'
    )
    assert second.startswith("plan.yaml:6  unknown_task: ")

    as_json = cli("validate", "plan.yaml", "--json")
    assert (as_json.status, as_json.err) == (2, "")
    assert [(each["code"], each["line"]) for each in as_json.json["errors"]] == [
        ("unknown_capability", 3),
        ("unknown_task", 6),
    ]


def test_validate_checks_the_input_that_replaces_the_plans(cli, plan):
    file = plan(ECHO, input={"say": "hello"})
    Path("input.yaml").write_text("say: goodbye")
    assert cli("validate", file, "--input", "@input.yaml", "--json").json["tasks"] == 1
    assert cli("validate", file, "--input", "{}", "--json").json["errors"][0]["code"] == "input_unavailable"


def test_what_an_app_prints_stays_out_of_the_json(tmp_path, plan):
    (tmp_path / "noisy.py").write_text("from synedrix import App\nprint('hello')\napp = App('noisy')\n")
    file = plan(ECHO, input={"say": 1})
    done = shell(f"synedrix validate {file} --app noisy:app --json", tmp_path, environment(tmp_path))
    assert (done.status, done.json["errors"], done.err) == (0, [], "hello\n")


def test_a_mistaken_plan_is_refused_before_a_stack_is_started(cli, tmp_path):
    Path("plan.yaml").write_text(MISTAKEN)
    assert cli("run", "plan.yaml").status == 2
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["validate", "absent.yaml"], "cannot read absent.yaml"),
        (["validate", "absent\udcff.yaml"], "cannot read absent"),
        (["validate", "."], "Is a directory"),
        (["validate", "list.yaml"], "must be a mapping"),
        (["validate", "plan.json", "--app", "no_such_module:app"], "no_such_module"),
        (["run", "plan.json", "--input", "{'a': 1}"], "not valid JSON"),
        (["run", "plan.json", "--input", "[1]"], "must be a mapping"),
        (["run", "plan.json", "--input", '{"a": NaN}'], "not a JSON number"),
        (["run", "plan.json", "--input", '{"a": 1, "a": 2}'], "duplicate key"),
        (["run", "plan.json", "--input", '{"a": "\udcff"}'], "not UTF-8"),
        (["run"], "Missing argument"),
        (["rnu"], "Did you mean 'run'?"),
        (["replan", "g", "plan.json", "--trigger", "whim", "--reason", "r"], "recoverable_failure"),
        (["status", "g", "--wait", "--version", "1"], "does not go with"),
        (["resolve", "a"], "either --happened or --did-not-happen"),
        (["resolve", "a", "--did-not-happen", "--result", "{}"], "goes with --happened"),
        (["policy", "test", "plan.json", "--input", "{}"], "needs --capability"),
        (["keys", "create", "--name", "n", "--role", "admin"], "either --tenant or --platform"),
        (["audit", "verify", "plan.json"], "export"),
        (["audit", "verify", "absent.json"], "cannot read absent.json"),
    ],
)
def test_bad_input_is_refused_in_words_and_in_json(cli, plan, arguments, says):
    plan(ECHO, input={"say": 1})
    Path("list.yaml").write_text("- 1")
    done = cli(*arguments)
    assert (done.status, done.out) == (2, "")
    assert says in done.err
    as_json = cli(*arguments, "--json")
    assert as_json.status == 2
    assert says in as_json.json["errors"][0]["message"]
    assert as_json.json["warnings"] == []


def test_a_worker_refuses_a_bad_app_before_it_looks_for_a_database(cli):
    assert cli("worker", "--app", "no_such_module:app").status == 2


@pytest.mark.parametrize("arguments", [["list"], ["serve"], ["worker"], ["keys", "list", "--platform"]])
def test_with_nothing_up_a_command_says_how_to_start_the_stack(cli, arguments):
    done = cli(*arguments)
    assert done.status == 4
    assert "synedrix up --detach" in done.err


def test_a_server_that_is_down_is_unreachable_and_no_stack_is_started_for_it(cli, plan, monkeypatch, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SYNEDRIX_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        for arguments in (["run", plan(ECHO)], ["status", "g", "--wait"], ["events", "g", "--follow"]):
            done = cli(*arguments, "--json")
            assert (done.status, done.json["errors"][0]["code"]) == (4, "unreachable")
        assert cli("run", plan(ECHO), "--app", "shop:app").status == 2
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://localhost:port", "http://localhost:99999"])
def test_an_address_that_is_no_url_is_refused(cli, monkeypatch, url):
    monkeypatch.setenv("SYNEDRIX_URL", url)
    assert cli("list", "--json").json["errors"][0]["path"] == "SYNEDRIX_URL"


def test_escaping_keeps_json_meaning_and_leaves_only_printable_text():
    text = "é 東京 \x1b[31m \x9b \u202e \u200b \n \0"
    escaped = safe(json.dumps(text, ensure_ascii=False))
    assert escaped.isprintable()
    assert "é 東京" in escaped
    assert json.loads(escaped) == text


def test_the_registry_lists_the_twelve_os_agents(cli):
    agents = cli("registry", "--json").json["os_agents"]

    assert [agent["agent_id"] for agent in agents] == [f"os-agt-{number:03}" for number in range(1, 13)]
    assert ["os-agt-010", "Memory", "Curator", "control", "execute"] in [
        line.split()[:5] for line in cli("registry").out.splitlines()
    ]
