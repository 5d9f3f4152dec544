"""Which changes make `up --reload` restart the worker."""

import pytest

from synedrix.domain.errors import Refused
from synedrix.local import control
from synedrix.local.reloading import Watcher
from tests.local.support import eventually


def test_reloading_needs_an_app(tmp_path):
    with pytest.raises(Refused, match="name one with --app"):
        control.bring_up([], detach=True, home=tmp_path / "home", reload=True)

    assert not (tmp_path / "home").exists()


def test_sources_are_watched_and_data_is_not(tmp_path, monkeypatch):
    sources = ["shop.py", "plans/refund.yaml", "../lib/mail/send.py", "../site/manifests/tools.json", "../out/r.json"]
    others = ["ledger.json", "notes.txt", ".venv/a.py", "home/b.yaml", "../lib/other.py", "../out/other.json"]
    (here := tmp_path.resolve() / "here").mkdir()
    for name in (*sources, *others):
        (here / name).parent.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(here)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    watcher, seen = Watcher(["shop:app", "mail.send:app", "../site", "../out/r.json"], here / "home"), set()

    for name in (*others, *sources):
        (here / name).write_text("changed")

    eventually(lambda: seen.update(watcher.changed()) or seen >= set(sources))
    assert seen == set(sources)
