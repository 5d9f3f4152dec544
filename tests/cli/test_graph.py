"""`synedrix graph`."""

import random
from itertools import combinations
from xml.etree import ElementTree

import pytest

from synedrix.drawing.layout import HEIGHT, WIDTH, lay_out
from tests.cli.support import SIGN
from tests.manuals import follow, write_files
from tests.plans.support import task

ODD = {"source": "end.result.x", "op": "eq", "value": '"]|<b>&`\uffff'}


def test_a_plan_is_printed_as_mermaid_in_which_its_text_stays_text(cli, plan):
    lines = cli("graph", plan(task("end"), task("größe", when=ODD), task("c", after=["end"]))).out.splitlines()

    assert lines[:3] == ["flowchart TD", '  t0["end<br>core.echo"]', '  t1["größe<br>core.echo"]']
    assert '  t0 -->|"after"| t2' in lines
    [label] = [line.removeprefix('  t0 -.->|"').removesuffix('"| t1') for line in lines if "-.->" in line]
    assert label.startswith("end.result.x") and not set(label) & set('"]|<>&`')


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

    centres = lay_out(count, edges).centres

    assert len(centres) == count and all(centres[source][1] < centres[target][1] for source, target in edges)
    assert not any(abs(a[0] - b[0]) < WIDTH and abs(a[1] - b[1]) < HEIGHT for a, b in combinations(centres.values(), 2))


def test_the_examples_of_the_console_manual_work(cli, tmp_path):
    write_files("console.md", tmp_path)
    follow("console.md", lambda line: cli(*line.split()[1:]))
