"""What a Temporal Schedule from 0.1.0 starts until it is taken over: one activity, which submits the goal."""

from datetime import timedelta

from temporalio import workflow

from synedrix.domain.scheduling import transport
from synedrix.domain.scheduling.transport import Fire


@workflow.defn(name=transport.TIMED)
class TimedWorkflow:
    @workflow.run
    async def run(self, fire: Fire) -> None:
        await workflow.execute_activity(transport.FIRE, fire, start_to_close_timeout=timedelta(seconds=60))
