"""One method for each call of the HTTP API."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Self, TypeVar

from pydantic import RootModel

from synedrix.client.connection import Connection, Query, resource
from synedrix.client.endpoint import Duty, Endpoint, find_endpoint
from synedrix.domain.agents.declarations import DeploymentMode, Unfinished
from synedrix.domain.audit.deliveries import FailedDelivery, Resent
from synedrix.domain.audit.lineage import Causes, Touched
from synedrix.domain.governance.policy import Policy
from synedrix.domain.governance.policy_lint import AppliedPolicy
from synedrix.domain.insights.forecast import Forecast
from synedrix.domain.insights.history import Advice, Insights
from synedrix.domain.labels import write_labels
from synedrix.domain.messages import (
    ConsoleLink,
    Deployment,
    Page,
    Preview,
    Replanned,
    TrialResult,
    Validation,
    Verification,
    Webhook,
    Why,
)
from synedrix.domain.plans.schedules import Schedule
from synedrix.domain.records import Approval, Event, GoalSummary, GoalView, Outcome, ToolCallRecord
from synedrix.domain.registry.catalog import Executor
from synedrix.domain.sent_messages import Message, MessageTrigger, Receipt
from synedrix.domain.statuses import GRAPH_ENDINGS, ApprovalStatus, GraphStatus, Trigger
from synedrix.domain.values.references import descend
from synedrix.local.state import StackInfo
from synedrix.sources import Input, Source, configured_limits, load, load_plan, to_json

T = TypeVar("T")

# Under the idle timeout of common proxies.
_POLL_SECONDS = 50
_ENDING_EVENTS = frozenset(f"goal.{status}" for status in GRAPH_ENDINGS)


class Client:
    """Talks to `url` with `api_key`; by default SYNEDRIX_URL and SYNEDRIX_API_KEY, and else the local stack.

    A plan or a policy is a path or a mapping. Every method may raise `Refused` or `Unreachable`.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, stack: StackInfo | None = None) -> None:
        self._limits = configured_limits()
        self._api = Connection(Endpoint(stack.api_url, stack.keys) if stack else find_endpoint(url, api_key))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._api.aclose()

    # Goals

    async def submit(self, plan: Source, *, input: Input | None = None, idempotency_key: str | None = None) -> GoalView:
        """Start a goal and return at once. `input` replaces the plan's own, whole."""
        return await self._submit(plan, input, idempotency_key, None)

    async def run(self, plan: Source, *, input: Input | None = None, idempotency_key: str | None = None) -> GoalView:
        """Submit, then wait. A quick goal takes one request."""
        goal = await self._submit(plan, input, idempotency_key, _POLL_SECONDS)
        if goal.status != "active":
            return goal
        return (await self.wait(goal.goal_id)).model_copy(update={"warnings": goal.warnings})

    async def wait(self, goal_id: str) -> GoalView:
        """The goal, once it has ended, is paused, or can go no further without a person."""
        while True:
            goal = await self._api.poll(GoalView, resource("goal", goal_id), {"wait": _POLL_SECONDS})
            if goal.status != "active":
                return goal

    async def validate(self, plan: Source, *, input: Input | None = None) -> Validation:
        """Check a plan against the server's executors, and start nothing."""
        document = load_plan(plan, input, self._limits)
        with document.placing(anew=True):
            validation = await self._api.post(Validation, "/v1/plans/validate", document.value)
        validation.warnings = document.locate(validation.warnings, anew=True)
        return validation

    async def preview(self, plan: Source, *, input: Input | None = None) -> Preview:
        """The plan that a recipe, a wanted capability or a purpose would get. It starts nothing."""
        document = load_plan(plan, input, self._limits)
        with document.placing(anew=True):
            return await self._api.post(Preview, "/v1/plans", document.value)

    async def goal(self, goal_id: str, *, version: int | None = None) -> GoalView:
        return await self._api.get(GoalView, resource("goal", goal_id), {"version": version})

    async def goals(
        self,
        *,
        status: GraphStatus | None = None,
        search: str | None = None,
        labels: Mapping[str, str] | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Page[GoalSummary]:
        """One page of goals, newest first."""
        query = {"status": status, "search": search, "label": write_labels(labels), "cursor": cursor, "limit": limit}
        return await self._api.get(Page[GoalSummary], "/v1/goals", query)

    async def plan(self, goal_id: str, *, version: int | None = None) -> dict[str, Any]:
        """The plan of a graph version, without its input: the starting point for a replan."""
        path = f"{resource('goal', goal_id)}/plan"
        return (await self._api.get(RootModel[dict[str, Any]], path, {"version": version})).root

    async def outcomes(self, goal_id: str) -> list[Outcome]:
        return await self._all(Page[Outcome], f"{resource('goal', goal_id)}/outcomes")

    async def tool_calls(self, goal_id: str) -> list[ToolCallRecord]:
        """The calls of the goal's agents that passed the gate, with their results."""
        return await self._all(Page[ToolCallRecord], f"{resource('goal', goal_id)}/tool-calls")

    async def why(self, goal_id: str, task_id: str) -> Why:
        return await self._api.get(Why, f"{resource('goal', goal_id)}/why", {"task_id": task_id})

    async def events(self, goal_id: str, *, after: int = 0, follow: bool = False) -> AsyncGenerator[Event, None]:
        """The events whose sequence is past `after`. With `follow`, also new ones, until the goal has ended."""
        path = f"{resource('goal', goal_id)}/events"
        ended = follow and after > 0 and (await self.goal(goal_id)).status in GRAPH_ENDINGS
        while True:
            wait = _POLL_SECONDS if follow and not ended else None
            page = await self._api.poll(Page[Event], path, {"cursor": after, "limit": 1000, "wait": wait})
            for event in page.items:
                after = event.sequence
                # A replan brings an ended goal back to life.
                ended = event.event_type in _ENDING_EVENTS or (ended and event.event_type != "goal.replanned")
                yield event
            if page.next_cursor is None:
                if ended or not follow:
                    return
                # A busy goal is then read in batches, and not with one request for each event.
                await asyncio.sleep(0.1)

    async def pause(self, goal_id: str, *, reason: str = "") -> GoalView:
        return await self._api.post(GoalView, f"{resource('goal', goal_id)}/pause", {"reason": reason})

    async def resume(self, goal_id: str, *, reason: str = "") -> GoalView:
        return await self._api.post(GoalView, f"{resource('goal', goal_id)}/resume", {"reason": reason})

    async def cancel(self, goal_id: str, *, reason: str = "") -> GoalView:
        return await self._api.post(GoalView, f"{resource('goal', goal_id)}/cancel", {"reason": reason})

    async def replan(
        self,
        goal_id: str,
        plan: Source,
        *,
        trigger: Trigger,
        reason: str,
        expected_version: int | None = None,
        dry_run: bool = False,
        no_effect: Sequence[str] = (),
    ) -> Replanned:
        """Make a new graph version. It raises `Conflict` unless `expected_version`, by default the newest, still is."""
        document = load(plan, self._limits)
        if expected_version is None:
            expected_version = (await self.goal(goal_id)).graph.graph_version
        body = {
            "plan": document.value,
            "trigger": trigger,
            "reason": reason,
            "expected_version": expected_version,
            "dry_run": dry_run,
            "no_effect": list(no_effect),
        }
        with document.placing(anew=True):
            goal = await self._api.post(Replanned, f"{resource('goal', goal_id)}/replan", body)
        goal.warnings = document.locate(goal.warnings, anew=True)
        return goal

    async def compensate(self, goal_id: str) -> GoalView:
        """Undo a goal that has ended. Returns the goal that does so, and the same one if it is asked again."""
        return await self._api.post(GoalView, f"{resource('goal', goal_id)}/compensate", None)

    async def upgrade(self, goal_id: str, *, reason: str = "", dry_run: bool = False) -> Replanned:
        """Move the tasks that are left to the newest versions of their executors. Nothing is done twice."""
        body = {"reason": reason, "dry_run": dry_run}
        return await self._api.post(Replanned, f"{resource('goal', goal_id)}/upgrade", body)

    async def invoke(
        self,
        agent_id: str,
        input: Input,
        *,
        correlation_id: str,
        causation_id: str,
        invocation_id: str,
        active_tool_set: Sequence[str] = (),
        deployment_mode: DeploymentMode = "self-hosted-hybrid",
    ) -> Outcome:
        """Run one agent under your own lineage ids, and wait for its outcome, through any approvals."""
        lineage = {"correlation_id": correlation_id, "causation_id": causation_id, "invocation_id": invocation_id}
        asked = {"agent_id": agent_id, "active_tool_set": list(active_tool_set), "deployment_mode": deployment_mode}
        body = lineage | asked | to_json({"input": input}, self._limits)
        while True:
            answer = (await self._api.post(RootModel[Outcome | Unfinished], "/v1/invocations", body)).root
            if isinstance(answer, Outcome):
                return answer
            await asyncio.sleep(1)

    # Approvals

    async def approvals(
        self, *, status: ApprovalStatus = "pending", goal_id: str | None = None, labels: Mapping[str, str] | None = None
    ) -> list[Approval]:
        query: Query = {"status": status, "goal_id": goal_id, "label": write_labels(labels)}
        return await self._all(Page[Approval], "/v1/approvals", query)

    async def approval(self, approval_id: str) -> Approval:
        return await self._api.get(Approval, resource("approval", approval_id))

    async def approve(self, approval_id: str, *, comment: str | None = None) -> Approval:
        """Vote for a request. It stays `pending` until its quorums are met."""
        return await self._review(approval_id, "approve", comment=comment)

    async def reject(self, approval_id: str, *, comment: str | None = None) -> Approval:
        return await self._review(approval_id, "reject", comment=comment)

    async def edit(self, approval_id: str, input: Input, *, comment: str | None = None) -> Approval:
        """Replace the call's input. Returns the new request, which needs at least the approvals of the old."""
        return await self._review(approval_id, "edit", input=input, comment=comment)

    async def resolve(
        self, approval_id: str, *, happened: bool, result: object = None, comment: str | None = None
    ) -> Approval:
        """Settle an effect whose outcome is unknown: it happened with `result`, or it did not and is tried again."""
        return await self._review(approval_id, "resolve", happened=happened, result=result, comment=comment)

    async def answer(self, approval_id: str, answer: object, *, comment: str | None = None) -> Approval:
        """Fill in a request that has a `form`."""
        return await self._review(approval_id, "answer", answer=answer, comment=comment)

    # Messages

    async def send(
        self,
        name: str,
        key: str | int | None = None,
        payload: object = None,
        *,
        message_id: str | None = None,
        ttl_ms: int | None = None,
        business_instance_id: str | None = None,
    ) -> Receipt:
        """Wake the oldest task that waits for this name and key. Give a `message_id` to make a repeat harmless."""
        names = {"name": name, "key": key, "message_id": message_id, "business_instance_id": business_instance_id}
        given = to_json({**names, "payload": payload, "ttl_ms": ttl_ms}, self._limits)
        return await self._api.post(Receipt, "/v1/messages", {k: v for k, v in given.items() if v is not None})

    async def messages(self, *, name: str | None = None) -> list[Message]:
        """Those that no task has taken."""
        return await self._all(Page[Message], "/v1/messages", {"name": name})

    async def add_trigger(self, name: str, plan: Source, *, input: Input | None = None) -> MessageTrigger:
        """Start a goal for each message of this name. Its input is the payload, with `input` laid over it."""
        document = load_plan(plan, input, self._limits)
        with document.placing(anew=True):
            return await self._api.post(MessageTrigger, "/v1/triggers", {"name": name, "goal": document.value})

    async def triggers(self) -> list[MessageTrigger]:
        return await self._all(Page[MessageTrigger], "/v1/triggers")

    async def remove_trigger(self, trigger_id: str) -> None:
        await self._api.send("DELETE", resource("trigger", trigger_id))

    # Policy

    async def policies(self) -> list[Policy]:
        return await self._all(Page[Policy], "/v1/policies")

    async def apply_policy(self, policy: Source) -> AppliedPolicy:
        document = load(policy, self._limits)
        duty: Duty = "platform" if document.value.get("scope") == "platform" else "submitter"
        with document.placing(anew=True):
            applied = await self._api.post(AppliedPolicy, "/v1/policies", document.value, duty=duty)
        applied.warnings = document.locate(applied.warnings)
        return applied

    async def test_policy(self, policy: Source, *, call: Input | None = None, goals: int = 100) -> TrialResult:
        """Try a policy on one `call` (`capability`, `input`, …), or else on the calls of the latest `goals`."""
        document = load(policy, self._limits)
        body = {"policy": document.value, "goals": goals} | to_json({"call": call}, self._limits)
        with document.placing(anew=True):
            return await self._api.post(TrialResult, "/v1/policies/test", body)

    # Audit, webhooks and executors

    async def export_audit(self, goal_id: str) -> bytes:
        """The goal's whole record, as one JSON document."""
        return await self._api.send("GET", f"{resource('goal', goal_id)}/audit")

    async def verify_audit(self, goal_id: str) -> Verification:
        return await self._api.get(Verification, f"{resource('goal', goal_id)}/audit/verification")

    async def webhooks(self) -> list[Webhook]:
        return await self._all(Page[Webhook], "/v1/webhooks")

    async def add_webhook(self, url: str, *, event_types: Sequence[str] = ("approval.requested",)) -> Webhook:
        """The answer holds the signing secret, which is never given again."""
        return await self._api.post(Webhook, "/v1/webhooks", {"url": url, "event_types": list(event_types)})

    async def remove_webhook(self, webhook_id: str) -> None:
        await self._api.send("DELETE", resource("webhook", webhook_id))

    async def failed_deliveries(self, webhook_id: str) -> list[FailedDelivery]:
        """Those that ran out of tries."""
        return await self._all(Page[FailedDelivery], f"{resource('webhook', webhook_id)}/failures")

    async def resend_deliveries(self, webhook_id: str, *, event_id: str | None = None) -> int:
        """Queues the failed deliveries again, or one of them. Returns how many."""
        path = f"{resource('webhook', webhook_id)}/resend"
        return (await self._api.post(Resent, path, {"event_id": event_id})).resent

    async def executors(self) -> list[Executor]:
        return await self._all(Page[Executor], "/v1/executors")

    # Schedules and releases

    async def add_schedule(
        self, plan: Source, *, cron: str, time_zone: str = "UTC", input: Input | None = None
    ) -> Schedule:
        document = load_plan(plan, input, self._limits)
        with document.placing(anew=True):
            asked = {"cron": cron, "time_zone": time_zone, "goal": document.value}
            return await self._api.post(Schedule, "/v1/schedules", asked)

    async def schedules(self) -> list[Schedule]:
        return await self._all(Page[Schedule], "/v1/schedules")

    async def remove_schedule(self, schedule_id: str) -> None:
        await self._api.send("DELETE", resource("schedule", schedule_id))

    async def activate(self, release: Source) -> Deployment:
        sealed = load(release, self._limits).value
        duty: Duty = "submitter" if isinstance(descend(sealed, ("body", "tenant_id")), str) else "platform"
        return await self._api.post(Deployment, "/v1/deployments", sealed, duty=duty)

    async def roll_back(self, app: str, *, to: str | None = None) -> Deployment:
        duty: Duty = "submitter" if "/" in app else "platform"
        return await self._api.post(Deployment, "/v1/deployments/rollback", {"app": app, "to": to}, duty=duty)

    async def deployments(self) -> list[Deployment]:
        return await self._all(Page[Deployment], "/v1/deployments")

    async def check_deployments(self) -> list[Deployment]:
        """Those in force, after a look for drift in the ones that this key may activate."""
        # The local stack has two keys for that.
        await self._api.send("POST", "/v1/deployments/check", duty="platform")
        return (await self._api.post(Page[Deployment], "/v1/deployments/check", None)).items

    # What the run history says

    async def insights(self) -> Insights:
        return await self._api.get(Insights, "/v1/insights")

    async def advise(self, capability: str) -> Advice:
        """Which executor to use for it."""
        return await self._api.get(Advice, "/v1/insights/executors", {"capability": capability})

    async def forecast(self, goal_id: str) -> Forecast:
        return await self._api.get(Forecast, f"{resource('goal', goal_id)}/forecast")

    # The console and lineage

    async def console_link(self) -> str:
        """An address that signs a browser in with this key's rights. It works once, within 15 minutes."""
        link = await self._api.post(ConsoleLink, "/v1/console-links", None, duty="console")
        return self._api.url + link.path

    async def lineage(self, outcome_id: str) -> Causes:
        """What led to an outcome, by the Neo4j projection."""
        return await self._api.get(Causes, resource("outcome", outcome_id).replace("/v1/", "/v1/lineage/", 1))

    async def touched(
        self, *, executor: str | None = None, rule: str | None = None, version: str | None = None
    ) -> list[Touched]:
        """The goals in which an executor ran, or a rule (`POLICY_ID/RULE_ID`) matched, by the Neo4j projection."""
        query = {"executor": executor, "rule": rule, "version": version}
        return await self._all(Page[Touched], "/v1/lineage/goals", query)

    async def _submit(self, plan: Source, input: Input | None, key: str | None, wait: int | None) -> GoalView:
        document = load_plan(plan, input, self._limits)
        with document.placing(anew=True):
            sent = await self._api.send("POST", "/v1/goals", document.value, query={"wait": wait}, idempotency_key=key)
        goal = self._api.read(GoalView, sent)
        goal.warnings = document.locate(goal.warnings, anew=True)
        return goal

    async def _review(self, approval_id: str, action: str, **body: object) -> Approval:
        path = f"{resource('approval', approval_id)}/{action}"
        return await self._api.post(Approval, path, to_json(body, self._limits), duty="reviewer")

    async def _all(self, kind: type[Page[T]], path: str, query: Query | None = None) -> list[T]:
        items: list[T] = []
        cursor = None
        while True:
            page = await self._api.get(kind, path, {**(query or {}), "cursor": cursor})
            items += page.items
            if (cursor := page.next_cursor) is None:
                return items
