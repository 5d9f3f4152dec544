from synedrix.manifests.loading import load_apps
from tests.manuals import write_files


def test_the_app_of_the_protocols_manual_loads_with_the_ceiling_that_its_policies_give(tmp_path, monkeypatch):
    write_files("protocols.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    ceilings = {e.id: list(e.agent.ceiling) for e in load_apps(["outside:app"])[1].executors if e.agent}

    assert ceilings == {
        "sal-agt-001": ["tool:crm-find", "tool:courier-delegate"],
        "sal-agt-002": ["tool:searxng-search"],
    }
