import gzip
import json
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from synedrix.domain.scheduling import transport
from synedrix.services.scheduling.converter import DATA_CONVERTER
from synedrix.workflows.goal import GoalWorkflow
from synedrix.workflows.routing import RepeatsGoThroughTheQueue

RECORDED = [
    WorkflowHistory.from_json(workflow_id, history)
    for path in sorted(Path(__file__).parent.glob("*.json.gz"))
    for workflow_id, history in json.loads(gzip.decompress(path.read_bytes()))
]


async def replay():
    async def histories():
        for history in RECORDED:
            yield history

    replayer = Replayer(
        workflows=[GoalWorkflow], interceptors=[RepeatsGoThroughTheQueue()], data_converter=DATA_CONVERTER
    )
    return await replayer.replay_workflows(histories())


async def test_every_recorded_history_replays_in_the_sandbox():
    assert (await replay()).replay_failures == {}


async def test_a_change_of_the_workflows_commands_is_caught(monkeypatch):
    monkeypatch.setattr(transport, "EXECUTE", "another.name")

    with pytest.raises(NondeterminismError):
        await replay()


def test_the_recordings_cover_each_way_through_the_workflow():
    events = [event for history in RECORDED for event in history.events]
    kinds = {event.WhichOneof("attributes").removesuffix("_event_attributes") for event in events}
    signals = {event.workflow_execution_signaled_event_attributes.signal_name for event in events}

    assert kinds >= {"marker_recorded", "timer_fired", "activity_task_timed_out", "workflow_execution_continued_as_new"}
    assert signals >= {"approval", "resumption", "cancellation", "replan", "due"}
