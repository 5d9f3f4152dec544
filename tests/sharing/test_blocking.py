"""Users' code that blocks its event loop, or goes on after its timeout."""

import asyncio
import threading
from contextlib import AsyncExitStack, contextmanager

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from synedrix import App, Context
from synedrix.processes import LOOP_FOR_APPS
from synedrix.sdk.running.loops import AppLoops, start_loop
from synedrix.testing import ToolCall
from tests.agents.desk import turns
from tests.engine.lab import attempts
from tests.plans.support import task
from tests.sharing.test_data_plane import own_worker
from tests.tenants import Tenant, endings, eventually

THRICE = {"max_attempts": 3, "backoff_ms": 1}
ASKED = {"input_payload": {"question": "?"}}
EXPIRY = "SELECT max(lease_expires_at) FROM runtime.executions"


@contextmanager
def as_in_a_process():
    token = LOOP_FOR_APPS.set(start_loop("main"))
    yield
    LOOP_FOR_APPS.reset(token)


def one_node(node):
    return lambda model, tools: StateGraph(MessagesState).add_node("only", node).add_edge(START, "only")


class Yard:
    """Each executor blocks until `go` is set, or with `brief`, for a while."""

    def __init__(self, tenant):
        self.tenant, self.app, self.other = tenant, *(App(name, tenant=tenant.id) for name in ("a", "b"))
        self.reset()
        app, stand = self.app, self.stand

        async def blocks():
            stand()

        async def hands_over():
            await asyncio.to_thread(stand)

        async def confirms(ctx: Context) -> int:
            await ctx.confirm()
            return id(asyncio.get_running_loop())

        app.tool("tool", side_effect_class="low")(blocks)
        app.function("inline", inline=True)(blocks)
        app.function("inline.plain", inline=True)(stand)
        app.tool("single", side_effect_class="none", concurrency=1)(stand)
        app.function("threaded")(hands_over)
        app.function("hooked")(confirms)
        app.function("loop")(confirms)
        self.other.function("other")(confirms)

        @app.policy_hook("hooked")
        async def hook(_):
            stand()

    def add_agents(self):
        async def blocking_node(state):
            self.stand()

        @self.app.tool("mail.repeat", side_effect_class="low", idempotent=True, timeout_ms=50)
        def repeat():
            self.stand()

        @self.app.tool("mail.once", side_effect_class="low", timeout_ms=200)
        async def once():
            self.stand()

        for name, options in {
            "node": {"graph": one_node(blocking_node)},
            "node.plain": {"graph": one_node(lambda state: self.stand())},
            "repeat": {"tools": [repeat]},
            "once": {"tools": [once]},
        }.items():
            model = turns(ToolCall(f"mail.{name}"))
            self.app.agent(
                name, agent_id=f"{name.replace('.', '')}-agt-001", decision_scope="execute", model=model, **options
            )

    def reset(self):
        self.go, self.brief, self.running, self.crowds = threading.Event(), None, [], []

    def stand(self):
        self.running.append(None)
        self.crowds.append(len(self.running))
        self.go.wait(self.brief or 60)
        self.running.pop()

    async def run(self, *tasks):
        return await self.tenant.alice.run({"tasks": tasks})


@pytest.fixture(scope="module")
async def served(stack, settings, db):
    async with AsyncExitStack() as cleanup:
        yard = Yard(await Tenant(stack, settings, db, cleanup).open())
        yard.add_agents()
        with as_in_a_process():
            await yard.tenant.serve(yard.app, yard.other, model_retry_seconds=0.01, overrun_seconds=1)
        yield yard


@pytest.fixture
async def yard(served):
    served.reset()
    yield served
    served.go.set()
    await eventually(lambda: not served.running)


@pytest.mark.parametrize(
    ("blocker", "ending", "name"),
    [
        (task("a", "tool", timeout_ms=100), "waiting_approval:outcome_unknown", "blocks"),
        (task("a", "inline", timeout_ms=100), "failed:timeout", "blocks"),
        (task("a", "hooked"), "blocked:policy_blocked", "hook"),
        (task("a", "node", timeout_ms=1000, **ASKED), "failed:timeout", "blocking_node"),
    ],
)
async def test_a_coroutine_that_blocks_times_out_and_is_named_while_other_apps_go_on(
    yard, caplog, blocker, ending, name
):
    goal = await yard.run(blocker)

    assert endings(goal) == {"a": ending}
    assert (await yard.run(task("b", "other"), task("c"))).status == "completed"
    await eventually(lambda: f".{name} ({__file__}:" in caplog.text and "asyncio.to_thread" in caplog.text)
    assert yard.running


async def test_an_agents_tool_that_blocks_times_out_meanwhile(yard):
    goal = await yard.tenant.alice.submit({"tasks": [task("a", "once", **ASKED)]})

    assert (await yard.tenant.request(goal)).kind == "outcome_unknown" and yard.running


async def test_apps_can_be_told_to_share_a_loop_which_is_still_not_the_workers():
    with as_in_a_process():
        loops = AppLoops(["core", "a", "b"], shared=True)

    with loops.using("a") as one, loops.using("b") as other, loops.using("core") as home:
        assert one is other is not home is asyncio.get_running_loop()


async def test_a_call_that_timed_out_behind_a_blocked_loop_is_never_made(yard):
    first = await yard.tenant.alice.submit({"tasks": [task("a", "tool")]})
    await eventually(lambda: yard.running)

    goal = await yard.run(task("b", "tool", timeout_ms=50))

    assert endings(goal) == {"b": "failed:timeout"} and "could not begin" in goal.task("b").reason.message
    yard.go.set()
    assert (await yard.tenant.alice.wait(first.goal_id)).status == "completed"
    assert yard.crowds == [1]


async def test_the_coroutines_of_one_app_share_one_loop(yard):
    goal = await yard.run(task("a", "loop"), task("b", "loop"), task("c", "other"))

    assert goal.task("a").result == goal.task("b").result != goal.task("c").result


@pytest.mark.parametrize("capability", ["single", "threaded", "inline.plain", "node.plain"])
async def test_a_retry_does_not_overlap_a_call_that_has_timed_out(yard, capability):
    yard.brief, timeout_ms, more = (0.7, 500, ASKED) if capability == "node.plain" else (0.25, 50, {})

    goal = await yard.run(task("a", capability, timeout_ms=timeout_ms, retry=THRICE | {"max_attempts": 2}, **more))

    assert (endings(goal), attempts(goal, "a")) == ({"a": "failed:timeout"}, ["timed_out"] * 2)
    assert set(yard.crowds) == {1}


async def test_an_agents_tool_is_not_repeated_while_it_still_runs(yard):
    yard.brief = 0.2

    goal = await yard.run(task("a", "repeat", **ASKED))

    assert (endings(goal), yard.crowds) == ({"a": "waiting_approval:outcome_unknown"}, [1, 1, 1])


async def test_an_item_that_has_timed_out_keeps_its_slot(yard):
    yard.brief = 0.25

    goal = await yard.run(task("a", "single", timeout_ms=50, for_each={"items": [1, 2], "max_items": 2}))

    assert (goal.status, yard.crowds) == ("failed", [1, 1])


async def test_a_call_that_never_returns_is_given_up_on_and_not_tried_again(yard, caplog):
    goal = await yard.run(task("a", "single", timeout_ms=50, retry=THRICE))

    assert (endings(goal), attempts(goal, "a"), yard.crowds) == ({"a": "failed:timeout"}, ["timed_out"], [1])
    assert "had not returned 1 s later" in goal.task("a").reason.message
    assert "single, in task a" in caplog.text


async def test_a_tenants_own_worker_keeps_the_slot_and_the_lease_and_times_a_blocked_call_out(acme):
    yard = Yard(acme)
    with as_in_a_process():
        async with own_worker(acme, yard.app):
            yard.brief = 0.25
            goal = await yard.run(task("a", "single", timeout_ms=50, retry=THRICE))
            assert (attempts(goal, "a"), yard.crowds) == (["timed_out"] * 3, [1, 1, 1])

            yard.brief = None
            assert endings(await yard.run(task("a", "inline", timeout_ms=50))) == {"a": "failed:timeout"}
            assert yard.running
            yard.go.set()


async def test_within_a_program_a_blocked_loop_keeps_its_lease_and_the_call_times_out(acme, caplog):
    mine, renewed = asyncio.get_running_loop(), []

    async def watch_the_lease():
        async with type(acme.db).open(acme.settings) as db:
            tenant = Tenant(acme.stack, acme.settings, db, None)
            tenant.id = acme.id
            before = await tenant.rows(EXPIRY)

            async def moved():
                return await tenant.rows(EXPIRY) != before

            renewed.append(await eventually(moved, 20))

    @acme.app.function("blocks")
    async def blocks():
        assert asyncio.get_running_loop() is mine
        (watcher := threading.Thread(target=asyncio.run, args=[watch_the_lease()])).start()
        watcher.join()

    await acme.serve()
    goal = await acme.alice.run({"tasks": [task("a", "blocks", timeout_ms=50)]})

    assert (endings(goal), renewed) == ({"a": "failed:timeout"}, [True])
