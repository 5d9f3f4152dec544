"""Calls as 0.1.0 stored them, with flags in place of a status and with no wait of their own."""

from synedrix.domain.agents.peers import AWAITS_CALLBACK
from synedrix.domain.values import Json

Row = dict[str, Json]


def add_calls(task: Row) -> None:
    """Work out what a task's row lacks."""
    execution = task["execution"] or {}
    task["call_status"] = _status(bool(execution.get("effect_intended")), task["uncertain"], task["approval"])
    task["wait"] = _wait_for(task["approval"])
    if task["status"] == "retrying":
        task["wait"] = {"kind": "retry", "deadline": task["due_at"]}
    elif task["status"] == "running" and execution.get("status") == "waiting":
        kind = "sub_goal" if task["sub_goal_id"] else "callback" if task["wait_token"] == AWAITS_CALLBACK else "timer"
        task["wait"] = {"kind": kind, "key": task["sub_goal_id"], "deadline": task["due_at"]}
    for call in task["conversation"]["calls"].values() if task["conversation"] else ():
        if (status := call.get("status", "proposed")) in ("proposed", "begun"):
            doubtful = call.get("doubted_before" if status == "begun" else "doubtful", False)
            call["status"] = _status(status == "begun", doubtful, call.get("approval"))
            call["wait"] = _wait_for(call.get("approval"))


def _status(begun: bool, doubtful: bool, request: Row | None) -> str:
    if begun:
        return "repeated" if doubtful else "begun"
    if request and request["kind"] == "outcome_unknown":
        return "doubted"
    return "unanswered" if doubtful else "proposed"


def _wait_for(request: Row | None) -> Row | None:
    if not request:
        return None
    kind = "approval" if request["kind"] in ("task", "tool_call") else request["kind"]
    return {"kind": kind, "key": request["approval_id"], "deadline": request["expires_at"]}
