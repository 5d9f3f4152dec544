"""How large things may be. Each limit is also a setting."""

from pydantic import BaseModel, Field, PositiveInt

MIB = 1024 * 1024


class Limits(BaseModel):
    max_plan_bytes: PositiveInt = 16 * MIB
    max_tasks: PositiveInt = 20_000
    max_edges: PositiveInt = 200_000
    max_value_bytes: PositiveInt = 8 * MIB
    # Values are walked recursively, so the ceiling keeps clear of Python's own recursion limit.
    max_value_depth: int = Field(64, ge=1, le=200)
    max_message_bytes: PositiveInt = MIB
    max_condition_comparisons: PositiveInt = 256
    max_condition_depth: int = Field(16, ge=1, le=64)
    max_graph_versions: PositiveInt = 20
    max_sub_goal_depth: PositiveInt = 8
    max_lost_attempts: PositiveInt = 10
