"""What a committed step adds to the log and to the goal's trace."""

import logging

from synedrix.domain.scheduling.step import Step
from synedrix.telemetry import logs, spans

_log = logging.getLogger(__name__)


def observe(step: Step, otlp_url: str) -> None:
    goal = step.state.goal
    lineage = spans.Lineage(goal.tenant_id, goal.goal_id, goal.correlation_id)
    if _log.isEnabledFor(logging.INFO):
        with logs.about(**lineage._asdict()):
            for event in step.events:
                if event["entity_type"] in ("goal", "approval"):
                    _log.info("%s %s", event["event_type"], event["entity_id"])
    for request in step.approvals.values() if otlp_url else ():
        if request.decided_at:
            attributes = {"task_id": request.task_id, "approval_id": request.approval_id, "status": request.status}
            began, ended = (round(moment.timestamp() * 1e9) for moment in (request.created_at, request.decided_at))
            name = f"approval {request.required_capability}"
            spans.open_under_root(otlp_url, name, lineage, attributes, start_time=began).end(ended)
