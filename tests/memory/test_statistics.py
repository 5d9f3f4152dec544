"""Analytics, advice, anomalies and forecasts, on generated histories with known answers."""

import random
from datetime import timedelta
from types import SimpleNamespace

import pytest

from synedrix.domain.insights.forecast import forecast
from synedrix.domain.insights.history import History, Run, advise, analytics, anomalies
from synedrix.store import state as stored
from tests.plans.support import task


def runs(seconds, capability="c", succeeded=True, executor="e"):
    return [Run("g", f"t{n}", capability, executor, "1", succeeded, took, 10) for n, took in enumerate(seconds)]


def usual(chance, count, failing=0.02):
    """About 10 seconds each, with a long tail."""
    return [runs([10 * chance.lognormvariate(0, 0.4)], succeeded=chance.random() > failing)[0] for _ in range(count)]


def test_figures_are_those_of_the_history_and_null_with_too_little_of_it():
    past = [*runs(range(1, 101)), *runs([0] * 25, succeeded=False), *runs([999], succeeded=None), *runs([1], "new")]

    old, new = analytics(History.of(past, [("c", wait) for wait in (10, 20, 30, 40, 5000)]))

    assert tuple(dict(old).values()) == ("c", 125, 0.8, 50, 95, 5, 30, 1250)
    assert (new.runs, new.success_rate, new.median_seconds) == (1, None, None)


def test_a_long_good_record_beats_a_short_perfect_one_unless_nobody_serves_it():
    past = [*runs([1] * 5, executor="lucky"), *runs([1] * 490), *runs([1] * 10, succeeded=False)]

    past += runs([1] * 500, succeeded=False, executor="broken")

    def best(**available):
        offers = [SimpleNamespace(id=name, version="1", available=served) for name, served in available.items()]
        advice = advise(History.of(past), "c", offers)
        return advice.recommended and advice.recommended.id, advice.reason

    assert best(lucky=True, e=True, new=True) == ("e", "it is available, and succeeded in 98% of 500 runs")
    assert best(e=False, new=True, lucky=True)[0] == "lucky"
    assert "too little history" in best(e=False, new=True)[1]
    assert best(broken=True, new=True)[0] == "new"
    assert best(broken=True) == (None, "the best that is available succeeded in only 0% of its runs")
    assert best(e=False) == (None, "no worker offers it")


def test_planted_anomalies_are_all_found_and_ordinary_histories_raise_few_alarms():
    alarms = 0
    for seed in range(200):
        past = usual(random.Random(seed), 200)
        alarms += bool(anomalies(History.of(past)).anomalies)
        for planted, kind in (
            (runs([150]), "slow"),
            (runs([150], succeeded=None), "slow"),
            (runs([1] * 6, succeeded=False), "failing"),
        ):
            found = anomalies(History.of(past + [run._replace(goal_id="planted") for run in planted])).anomalies
            assert [anomaly.kind for anomaly in found if anomaly.goal_id == "planted"] == [kind]
    assert alarms <= 4


def test_a_long_outage_does_not_become_the_norm():
    [found] = anomalies(History.of(runs([1] * 30) + runs([1] * 500, succeeded=False))).anomalies

    assert found.kind == "failing"


def test_nothing_is_unusual_without_a_norm():
    found = anomalies(History.of(runs([1] * 28 + [1000])))

    assert (found.anomalies, found.too_little_history) == ([], ["c"])


@pytest.fixture
async def diamond(acme):
    """A goal that has just begun to wait for a person, with two branches and a join ahead."""
    branches = [task(name, "core.fail", requires=["a"]) for name in "bc"]
    goal = await acme.alice.run({"tasks": [task("a", approval_mode="hitl"), *branches, task("d", requires=["b", "c"])]})
    async with acme.db.tenant(acme.id, snapshot=True) as tx:
        state, began = (await stored.load(tx, goal.goal_id, None, lock=False)).state, goal.approvals[0].created_at

    def foresee(echoes, naps, waits, after=0):
        past = History.of(runs(echoes, "core.echo") + runs(naps, "core.fail"), [("core.echo", w) for w in waits])
        found = forecast(state, past, began + timedelta(seconds=after))
        return found.note or [(time - began).total_seconds() for time in (found.earliest, found.likely, found.latest)]

    return foresee


async def test_a_forecast_follows_the_longest_path_and_what_has_passed(diamond):
    assert diamond([1] * 5, [20] * 5, [300] * 5) == [322] * 3
    assert diamond([1] * 5, [20] * 5, [10] * 50 + [300], after=60) == [322] * 3
    assert diamond([1] * 5, [20] * 4, [300] * 5) == "there is too little history of core.fail"
    assert "longer than it ever has" in diamond([1] * 5, [20] * 5, [300] * 5, after=301)


async def test_a_forecasts_range_is_the_known_one_and_holds_eight_times_in_ten(diamond):
    # The later of two even draws up to 100 is below 100 * sqrt(p) with the chance p.
    assert diamond([0] * 5, range(101), [0] * 5) == pytest.approx([31.6, 70.7, 94.9], abs=4)

    chance = random.Random(1)
    echo, nap, wait = (
        (lambda: chance.lognormvariate(1, 1)),
        (lambda: chance.expovariate(0.02)),
        (lambda: chance.uniform(0, 90)),
    )
    earliest, _, latest = diamond(*([draw() for _ in range(1000)] for draw in (echo, nap, wait)))
    real = [wait() + echo() + max(nap(), nap()) + echo() for _ in range(5000)]
    assert sum(earliest <= took <= latest for took in real) / 5000 == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(("concurrency", "took", "expected"), [(20, [1] * 8 + [30] * 2, 30), (8, [10] * 5, 30)])
async def test_a_list_takes_as_long_as_its_slowest_slot(acme, concurrency, took, expected):
    each = {"items": list(range(20)), "max_items": 20, "concurrency": concurrency}
    nap = task("nap", "core.sleep", input_payload={"seconds": 600}, requires=["a"])
    goal = await acme.alice.run({"tasks": [task("a", for_each=each, approval_mode="hitl"), nap]})
    async with acme.db.tenant(acme.id, snapshot=True) as tx:
        state, began = (await stored.load(tx, goal.goal_id, None, lock=False)).state, goal.approvals[0].created_at

    found = forecast(state, History.of(runs(took, "core.echo"), [("core.echo", 0)] * 5), began)

    assert (found.earliest - began).total_seconds() == (found.latest - began).total_seconds() == expected + 600
