from synedrix.local import control
from synedrix.manifests.loading import load_apps
from tests.cli.support import reader
from tests.manuals import follow, write_files


def test_every_example_of_the_agents_manual_works(tmp_path, monkeypatch, capsys):
    write_files("agents.md", tmp_path)
    try:
        follow("agents.md", reader(tmp_path / "home", tmp_path, monkeypatch, capsys))
    finally:
        control.stop(tmp_path / "home")


def test_the_app_of_the_protocols_manual_loads_with_the_ceiling_that_its_policies_give(tmp_path, monkeypatch):
    write_files("protocols.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    ceilings = {e.id: list(e.agent.ceiling) for e in load_apps(["outside:app"])[1].executors if e.agent}

    assert ceilings == {
        "sal-agt-001": ["tool:crm-find", "tool:courier-delegate"],
        "sal-agt-002": ["tool:searxng-search"],
    }
