"""A recipe: a plan with typed parameters, from which each goal gets a graph of its own."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import jsonschema_rs
from pydantic import AfterValidator, BaseModel

from synedrix.domain.agents.declarations import ExecutionPattern
from synedrix.domain.values import Json
from synedrix.domain.values.contracts import schema_fault

IdempotencyStrategy = Literal["none", "caller_key", "input_hash"]
SecurityScope = Literal["tenant", "business_instance"]
_TYPES = ("string", "integer", "number", "boolean", "array", "object")


class Recipe(BaseModel):
    """All but `plan` come from a workflow contract. The parameters are its executor's input contract."""

    plan: dict[str, Any]
    execution_pattern: ExecutionPattern | None = None
    validation_rules: list[Any] = []
    idempotency_strategy: IdempotencyStrategy = "none"
    security_scope: SecurityScope = "tenant"


def _check_field(field: Json) -> Json:
    if isinstance(field, str) and field in _TYPES:
        return field
    if not isinstance(field, dict):
        raise ValueError(f"must be a JSON Schema, or one of {', '.join(_TYPES)}")
    if fault := schema_fault(field):
        raise ValueError(fault)
    if "default" in field and not jsonschema_rs.validator_for(field, offline=True).is_valid(field["default"]):
        raise ValueError("its default does not fit its own type")
    return field


Fields = dict[str, Annotated[Any, AfterValidator(_check_field)]]


def schema_of_fields(fields: Mapping[str, Json]) -> dict[str, Json]:
    """A field is required unless it has a default."""
    properties = {name: {"type": field} if isinstance(field, str) else field for name, field in fields.items()}
    required = [name for name, field in properties.items() if "default" not in field]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
