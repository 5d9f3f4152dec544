"""Answers for the 0.1.0 client, which refuses a form with a field that it does not know.

A record that has such a field is sent without it, and again as it really is, under `whole`.
"""

from pydantic import BaseModel, model_validator

from synedrix.domain.values import Json, encode, fields_of, newer_fields


class SentTwice(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _whole(cls, sent: Json) -> Json:
        return sent.get("whole", sent) if isinstance(sent, dict) else sent

    def for_any_client(self) -> Json:
        older = _as_it_was(self)
        return self if encode(older) == encode(self) else older | {"whole": self}


def _as_it_was(value: Json) -> Json:
    if isinstance(value, BaseModel):
        unknown = newer_fields(type(value)) if value.model_config.get("extra") == "forbid" else ()
        return {name: _as_it_was(part) for name, part in fields_of(value).items() if name not in unknown}
    return list(map(_as_it_was, value)) if isinstance(value, list) else value
