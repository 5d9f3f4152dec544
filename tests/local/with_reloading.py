"""`up --reload` in real processes. It starts a stack and four workers, so it is run by itself."""

import json
import signal

from synedrix.local.state import running
from tests.local.support import SYNEDRIX, cli, processes_of, spawned

APP = """
from synedrix import App

app = App("shop")

@app.function("shop.times")
def times(number: int) -> int:
    return {factor} * number

@app.recipe("shop.twice")
def twice(number: int) -> int:
    return times(times({argument}))
"""


def test_each_save_restarts_the_worker_and_a_broken_app_waits_for_the_next(closed_home):
    home, source = closed_home, closed_home.with_name("shop.py")
    home.with_name("goal.yaml").write_text("{recipe: shop.twice, input: {number: 1}}")
    source.write_text("def broken(:")

    with spawned(home, *SYNEDRIX, "up", "--reload", "--app", "shop:app") as up:

        def expect(text):
            assert any(text in line for line in up.stderr), f"{text!r} never appeared"

        def save(factor, argument="number"):
            source.write_text(APP.format(factor=factor, argument=argument))
            expect("Reloading after a change to shop.py")

        def output():
            expect("Worker ready")
            return json.loads(cli(home, "run", "goal.yaml", "--app", "shop:app", "--json").stdout)["output"]

        expect("SyntaxError")
        api = running(home).pids["api"]
        save(2)
        assert output() == 4
        save(2, "number + 1")
        expect("(at shop.py:12)")
        again = cli(home, "up", "--reload", "--app", "shop:app")
        save(30, "times(number)")
        assert output() == 27_000

        assert (again.returncode, running(home).pids["api"]) == (0, api)
        assert (home / "logs/supervisor.log").read_text().count("started worker") == 4
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
    assert processes_of(home) == []
