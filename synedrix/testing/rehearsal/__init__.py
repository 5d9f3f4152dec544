"""Running a plan with no server. The rules and the worker's `Runner` are the real ones, and the store is memory."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from synedrix.domain.errors import Refused
from synedrix.domain.governance import proposals, reviews
from synedrix.domain.governance.policy import Policy, read_policy
from synedrix.domain.governance.principals import Principal
from synedrix.domain.plans.planning import Planned
from synedrix.domain.records import ASK, RECEIVE, Approval
from synedrix.domain.scheduling import control, undoing
from synedrix.domain.scheduling.step import Step
from synedrix.domain.sent_messages import Message
from synedrix.domain.statuses import GRAPH_ENDINGS, Decision
from synedrix.domain.values.documents import Document
from synedrix.sdk.app import App
from synedrix.services.governance.policies import same_name
from synedrix.services.plans import submit
from synedrix.services.plans.planning import make_plan
from synedrix.services.registry.config import Config
from synedrix.settings import Settings
from synedrix.sources import Source, load, to_json
from synedrix.testing.rehearsal.engine import Engine
from synedrix.testing.rehearsal.views import Rehearsed, view
from synedrix.testing.script import Answer, Cancel, Decide, Move, Resolve, Said, Send, Skip

_OF_A_PROCESS = ("group", "tasks", "repeat", "race", "compensation")


class Rehearsal:
    def __init__(self, settings: Settings, tenant_id: str, apps: Sequence[App], policies: Sequence[Source]) -> None:
        in_force: list[Policy] = []
        for policy in [*(own for app in apps for own in app._policies), *map(partial(_read, settings), policies)]:
            in_force = [other for other in in_force if not same_name(policy, other)]
            in_force.append(policy.model_copy(update={"version": 1}))
        self._engine = Engine(settings, apps, in_force)
        self._goals, self._reviewers = self._engine.goals, count(1)
        self._submitter = Principal("submitter", tenant_id, frozenset(["admin"]))

    async def _plan(self, document: Document) -> Planned:
        with document.placing(anew=True):
            return await make_plan(document.value, submit.submission_of(self._submitter), self._goals.rules)

    async def process_parts(self, document: Document) -> set[str]:
        """Those of messages, forms, groups, loops, races and compensations that it has, or the recipes that it runs."""
        # The servers may have executors and a planner of their own, so only they can refuse a plan.
        with suppress(Refused):
            tasks = [node.task for node in (await self._plan(document)).compiled.structure.nodes.values()]
            reached = {each.capability: each for task in tasks for each in self._goals.rules.catalog.reach(task)}
            written = [task for each in reached.values() if each.recipe for task in each.recipe.plan["tasks"]]
            fields = {name for task in [*map(dict, tasks), *written] for name in _OF_A_PROCESS if task.get(name)}
            return fields | (reached.keys() & {RECEIVE, ASK})
        return set()

    async def run(self, document: Document, script: Mapping[str, list[Said]], moves: Sequence[Move]) -> Rehearsed:
        goals, planned = self._goals, await self._plan(document)
        key = submit.key_of(planned, document.value).idempotency_key if planned.idempotency == "input_hash" else None
        submission = submit.submission_of(self._submitter)
        state = submit.new_goal(planned, submission, Config(0, goals.rules, []), goals.now)
        kept = goals.create(state, key or "", document.locate(planned.compiled.warnings, anew=True), planned.proposed)
        try:
            await self._rest(script)
            effects = []
            for move in moves:
                effects.append(await self._make(move, state.goal.goal_id, script))
                await self._rest(script)
        finally:
            await self._engine.runner.drain(0)
        shown, untaken = view(goals, kept), self._engine.mail.untaken
        shown.unused = [
            move
            for move, effect in zip(moves, effects, strict=True)
            if not effect or (isinstance(effect, Message) and effect.reference in untaken)
        ]
        return shown

    def task_ids(self) -> list[str]:
        return [name for kept in self._goals.by_id.values() for name in kept.state.tasks]

    async def _rest(self, script: Mapping[str, list[Said]]) -> None:
        await self._engine.rest()
        while request := next((each for each in self._pending() if script.get(each.task_id)), None):
            self._decide(request, script[request.task_id].pop(0), None)
            await self._engine.rest()

    async def _make(self, move: Move, goal_id: str, script: Mapping[str, list[Said]]) -> bool | Message | None:
        """Whether it had an effect, or the message that may yet have one."""
        goals, who, head = self._goals, self._submitter, self._goals.by_id[goal_id].state.head
        match move:
            case Send():
                return self._engine.mail.send(move)
            case Skip():
                end, moved = goals.now + move.time, False
                while goals.pass_time(end):
                    moved = True
                    await self._rest(script)
                return moved
            case Decide():
                if request := next((each for each in self._pending() if each.task_id == move.task_id), None):
                    self._decide(request, move.decision, move.roles)
                return request is not None
            case Cancel():
                if is_open := head.status not in GRAPH_ENDINGS:
                    goals.change(goal_id, lambda step: control.cancel(step, who.name, move.reason))
                return is_open
            case _:
                is_first = head.compensation_goal_id is None
                goals.change(goal_id, partial(undoing.begin_by_hand, who=who))
                return is_first

    def _pending(self) -> list[Approval]:
        requests = (each for kept in self._goals.by_id.values() for each in kept.approvals.values())
        return sorted((each for each in requests if each.status == "pending"), key=lambda each: each.created_at)

    def _decide(self, request: Approval, said: Said, roles: Sequence[str] | None) -> None:
        """With no roles, as many reviewers come as the quorums need."""
        held = frozenset(roles_for(request) if roles is None else roles)
        while self._goals.by_id[request.goal_id].approvals[request.approval_id].status == "pending":
            who = Principal(f"reviewer-{next(self._reviewers)}", request.tenant_id, held)
            self._goals.change(request.goal_id, partial(_review, request, who, said))
            if roles is not None:
                return


def roles_for(request: Approval) -> list[str]:
    return sorted({"approver", *(role for rule in request.rules for role in rule.roles)})


def _read(settings: Settings, source: Source) -> Policy:
    with (document := load(source, settings)).placing(anew=True):
        return read_policy(document.value, settings)


def _review(request: Approval, who: Principal, said: Said, step: Step) -> None:
    action: reviews.Action = "answer" if isinstance(said, Answer) else "resolve" if isinstance(said, Resolve) else said
    reviews.require_reviewer(request, who, step.state.head.authors)
    reviews.require_kind(request, action)
    decision: Decision = "approved" if said == "approve" else "rejected"
    if not (asking := step.state.asking(request.approval_id)):
        proposals.decide(step, who, decision, None)
    elif isinstance(said, Answer):
        reviews.answer(step, *asking, who, to_json(vars(said), step.rules.limits)["answer"], None)
    elif isinstance(said, Resolve):
        reviews.resolve(step, *asking, who, said.happened, to_json(vars(said), step.rules.limits)["result"], None)
    else:
        reviews.vote(step, *asking, who, decision, None)
