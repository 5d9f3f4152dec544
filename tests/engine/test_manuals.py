"""The commands of the examples and the manuals, on a stack of their own."""

import shutil

import pytest

from synedrix.local import control
from tests.cli.support import reader
from tests.manuals import DOCS, examples, follow, write_files


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("manuals")
    yield home
    control.stop(home)


@pytest.fixture
def type_in(home, tmp_path, monkeypatch, capsys):
    return reader(home, tmp_path, monkeypatch, capsys)


def test_the_examples_go_as_their_page_says(home, tmp_path, type_in):
    # Its `up` names apps, which a stack that is already up would refuse.
    control.stop(home)
    left_by_readers = shutil.ignore_patterns("bank.db", "fleet")
    shutil.copytree(DOCS.parent / "examples", tmp_path, ignore=left_by_readers, dirs_exist_ok=True)

    follow("examples.md", type_in)


@pytest.mark.parametrize("manual", ["replanning.md", "governance.md"])
def test_every_example_of_a_manual_works(manual, tmp_path, type_in):
    write_files(manual, tmp_path)

    follow(manual, type_in)


@pytest.mark.parametrize("manual", ["planning.md", "manifests.md", "releases.md"])
def test_a_manual_that_begins_with_a_new_project_works(manual, home, tmp_path, type_in, request):
    control.stop(home)
    # A release stays in force, and would hide the next manual's app of the same name.
    request.addfinalizer(lambda: manual == "releases.md" and (control.stop(home), shutil.rmtree(home)))

    def init_first(line):
        done = type_in(line)
        write_files(manual, tmp_path)
        return done

    follow(manual, init_first)


def test_the_app_of_the_n8n_manual_loads():
    exec(dict(examples("n8n.md"))["python"], code := {})

    assert [executor.type for executor in code["app"].executors] == ["workflow"]


@pytest.mark.parametrize("manual", ["../README.md", "tutorial.md", "memory.md", "insights.md"])
def test_a_manual_that_starts_its_own_app_works(manual, home, tmp_path, type_in):
    control.stop(home)
    write_files(manual, tmp_path)

    follow(manual, type_in)
