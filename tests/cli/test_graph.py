"""`synedrix graph`."""

import random
from itertools import combinations
from xml.etree import ElementTree

import pytest

from synedrix.drawing.layout import HEIGHT, WIDTH, lay_out
from tests.cli.support import SIGN
from tests.manuals import follow, write_files
from tests.plans.support import ref, task
from tests.processes.support import form, receive, timer, undoable, until

ODD = {"source": "end.result.x", "op": "eq", "value": '"]|<b>&`\uffff'}


def test_a_plan_is_printed_as_mermaid_in_which_its_text_stays_text(cli, plan):
    lines = cli("graph", plan(task("end"), task("größe", when=ODD), task("c", after=["end"]))).out.splitlines()

    assert lines[:3] == ["flowchart TD", '  t0["end<br>core.echo"]', '  t1["größe<br>core.echo"]']
    assert '  t0 -->|"after"| t2' in lines
    [label] = [line.removeprefix('  t0 -.->|"').removesuffix('"| t1') for line in lines if "-.->" in line]
    assert label.startswith("end.result.x") and not set(label) & set('"]|<>&`')


def process(text):
    """Every kind of task, with `text` wherever a user can write any."""
    inner = [task("pick"), {"task_id": "box", "tasks": [undoable("pack", "core.echo")], "requires": ["pick"]}]
    return [
        {"task_id": "ship", "tasks": inner, "for_each": {"items": [text], "max_items": 1}},
        receive("paid", text, ref("goal.submitter"), race=text, requires=["ship"]),
        timer("late", 14 * 86400, race=text, requires=["ship"]),
        task("ask", "core.ask", input_payload={"question": text, "schema": {}}),
        task("page", repeat=until("page.result.next", text, 5, every_ms=60_000)),
    ]


def test_mermaid_shows_groups_races_loops_messages_forms_and_compensations(cli, plan):
    assert cli("graph", plan(*process("x"))).out.splitlines() == [
        "flowchart TD",
        '  subgraph t0["ship"]',
        '    t0_0["pick<br>core.echo"]',
        '    subgraph t0_1["box"]',
        '      t0_1_0["pack<br>core.echo<br>↶ undo with core.echo"]',
        "    end",
        "    t0_0 --> t0_1",
        '    t0notes>"≡ for each of #91;#34;x#34;#93;"]',
        "  end",
        '  t3["ask<br>core.ask<br>✎ x"]',
        '  t4["page<br>core.echo<br>↻ until page.result.next eq #34;x#34;<br>at most 5 rounds, 1 min apart"]',
        "  t4 -.-> t4",
        '  subgraph t1race["⚑ x"]',
        '    t1["paid<br>core.receive<br>✉ x, key #123;goal.submitter#125;<br>⚑ in the race x"]',
        '    t2["late<br>core.wait<br>◷ 14 d<br>⚑ in the race x"]',
        "  end",
        "  t0 --> t1",
        "  t0 --> t2",
    ]


def test_what_a_user_wrote_in_a_process_stays_text(cli, plan, tmp_path):
    file = plan(*process(text := '"]<b>&`%%\u202e\uffff'))

    labels = cli("graph", file).out.replace("<br>", "").split('"')[1::2]
    cli("graph", file, "-o", "plan.svg")

    assert "direction LR" not in cli("graph", plan(*process("direction LR"))).out
    assert len(labels) == 10 and set("".join(labels)).isdisjoint(set(text) - {"b"})
    drawing = ElementTree.parse(tmp_path / "plan.svg").getroot()
    assert not drawing.findall(".//{*}b") and '✎ "]<b>&`%%\\u202e\ufffd' in drawing.itertext()


def test_a_goal_shows_its_groups_rounds_races_and_the_goal_that_undoes_it(local, act_as, plan):
    act_as("alice", "submitter")
    tasks = [
        {"task_id": "done", "tasks": [undoable("a", "core.echo")]},
        task("loop", repeat=until("item", 1, 5)),
        timer("soon", 0, race="r"),
        receive("paid", race="r"),
        task("last", "core.fail", requires=["done", "loop", "soon"]),
        {"task_id": "never", "tasks": [task("b"), form("c", after=["b"])], "requires": ["last"]},
    ]
    goal = local("run", plan(*tasks), "--json").json

    first, second = (local("graph", goal[name]).out for name in ("goal_id", "compensation_goal_id"))

    assert 't0_0["a<br>core.echo<br>↶ undo with core.echo<br>✓ succeeded"]' in first
    assert 't5_1["c<br>core.ask<br>✎ Which rate?"]\n    t5_0 -->|"after"| t5_1' in first
    assert all(words in first for words in ("round 2 of at most 5", "won the race r<br>✓", "lost the race r<br>»"))
    assert f"undone by {goal['compensation_goal_id']}" in first and f"undoes {goal['goal_id']}" in second


def test_a_goal_is_written_as_svg_with_its_statuses(local, act_as, plan, tmp_path):
    act_as("alice", "submitter")
    goal_id = local("run", plan(task("end"), task("b", when=ODD), SIGN), "--json").json["goal_id"]

    assert local("graph", goal_id, "--output", "goal.svg").status == 0

    assert {"sign", "? waiting approval", "✓ succeeded"} <= set(
        ElementTree.parse(tmp_path / "goal.svg").getroot().itertext()
    )
    assert [local("graph", goal_id, "-o", name).status for name in ("goal.png", "no/goal.svg")] == [2, 2]


@pytest.mark.parametrize("seed", range(30))
def test_boxes_never_overlap_and_arrows_point_down(seed):
    chance = random.Random(seed)
    count = chance.choice([1, 2, 8, 40, 200])
    edges = sorted({tuple(sorted(chance.sample(range(count), 2))) for _ in range(chance.randrange(2 * count - 1))})
    sizes = [(WIDTH * chance.choice([1, 1, 3]), HEIGHT * chance.choice([1, 1, 5])) for _ in range(count)]

    centres = lay_out(sizes, edges).centres

    assert len(centres) == count and all(centres[source][1] < centres[target][1] for source, target in edges)
    for a, b in combinations(centres, 2):
        assert any(abs(centres[a][axis] - centres[b][axis]) > (sizes[a][axis] + sizes[b][axis]) / 2 for axis in (0, 1))


def test_the_examples_of_the_console_manual_work(cli, tmp_path):
    write_files("console.md", tmp_path)
    follow("console.md", lambda line: cli(*line.split()[1:]))
