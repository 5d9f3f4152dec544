"""Over generated types: a value arrives equal or is refused with its path, unless its type was warned of."""

import dataclasses
import math
from collections import Counter, deque
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from itertools import count
from random import Random
from typing import Annotated, Any, Literal, NamedTuple, Union
from uuid import UUID

from pydantic import (
    AliasChoices,
    AliasPath,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    computed_field,
    create_model,
)
from typing_extensions import TypedDict

from synedrix.domain.errors import Refused
from synedrix.domain.limits import Limits
from synedrix.domain.values import decode, encode
from synedrix.sdk.signatures import Signature
from synedrix.sources import to_json
from tests.values.support import Stopped, received, relay, stored

Level = IntEnum("Level", {"LOW": 1, "HIGH": 2})
Colour = Enum("Colour", {"RED": "red", "BLUE": "blue"})
Ratio = Enum("Ratio", {"TENTH": 0.1, "TWO": 2})
BYTES = [b"", b"test", b"abc", b"\x89PNG\xff", b"\0"]
KEYS = [
    (str, ["", "test", "Zoë", "1", "YQ==", "2026-01-02"]),
    (int, [0, 1, -7, 2**70 + 1]),
    (bool, [True, False]),
    (float, [0.1, 1.0, 0.0, -2.5e-9, 1e22]),
    (Decimal, [Decimal("0.10"), Decimal(5), Decimal("12345678901234567890.123456789")]),
    (bytes, BYTES),
    (Base64Bytes, BYTES),
    (date, [date(2026, 1, 2)]),
    (UUID, [UUID(int=7)]),
    (Level, list(Level)),
    (Colour, list(Colour)),
    (Ratio, list(Ratio)),
    (Literal[3, 4], [3, 4]),
]
LEAVES = [
    *KEYS,
    (
        datetime,
        [
            datetime.fromisoformat("2026-01-02T03:04:05.000006"),
            datetime(2026, 1, 2, tzinfo=timezone(timedelta(hours=2))),
        ],
    ),
    (time, [time(1, 2, 3), time(1, tzinfo=UTC)]),
    (timedelta, [timedelta(days=-400, microseconds=3), timedelta()]),
]
UNFIT = [
    (float, math.nan),
    (float, -math.inf),
    (Decimal, Decimal("NaN")),
    (int, 10**1000),
    (str, "a\0b"),
    (SecretStr, SecretStr("hunter2")),
]


@dataclass
class Kind:
    hint: Any
    make: Any


class Types:
    def __init__(self, seed):
        self.random, self.numbers = Random(seed), count()
        # Whether the value being made holds something that cannot travel.
        self.unfit = False

    def leaf(self, among):
        hint, values = self.random.choice(among)
        return Kind(hint, lambda: self.random.choice(values))

    def any(self, depth):
        if depth == 0:
            return self.spoilt() if self.random.random() < 0.05 else self.leaf(LEAVES)
        forms = [self.model, self.model, self.record, self.mapping, self.sequence, self.union, self.set, self.any]
        return self.random.choice(forms)(depth - 1)

    def spoilt(self):
        hint, value = self.random.choice(UNFIT)

        def make():
            self.unfit = True
            return value

        return Kind(hint, make)

    def some(self, kind):
        return [kind.make() for _ in range(self.random.randrange(3))]

    def sequence(self, depth):
        first, second = self.any(depth), self.any(depth)
        return self.random.choice(
            [
                Kind(list[first.hint], lambda: self.some(first)),
                Kind(deque[first.hint], lambda: deque(self.some(first))),
                Kind(tuple[first.hint, ...], lambda: tuple(self.some(first))),
                Kind(tuple[first.hint, second.hint], lambda: (first.make(), second.make())),
            ]
        )

    def set(self, depth):
        item, form = self.leaf(LEAVES), self.random.choice([set, frozenset])
        if self.random.random() < 0.3:
            item = self.model(0, [item])
        return Kind(form[item.hint], lambda: form(self.some(item)))

    def mapping(self, depth):
        key, item = self.leaf(KEYS), self.any(depth)
        return Kind(dict[key.hint, item.hint], lambda: {each: item.make() for each in dict.fromkeys(self.some(key))})

    def union(self, depth):
        options = [self.any(depth), self.random.choice([self.any(depth), self.any(0), Kind(None, lambda: None)])]
        return Kind(Union[options[0].hint, options[1].hint], lambda: self.random.choice(options).make())  # noqa: UP007

    def fields(self, depth, given=None):
        kinds = given or [self.any(depth) for _ in range(self.random.randint(1, 3))]
        return {f"f{next(self.numbers)}": kind for kind in kinds}

    def options(self, name):
        usual = [{}, {"alias": f"{name}Both"}, {"serialization_alias": f"{name}Out"}, {"validation_alias": f"{name}In"}]
        rare = [
            {"validation_alias": f"{name}In", "serialization_alias": f"{name}Out"},
            {"validation_alias": AliasPath(f"{name}Deep", 0)},
            {"validation_alias": AliasChoices(f"{name}A", f"{name}B")},
        ]
        return {"exclude": True} if self.random.random() < 0.03 else self.random.choice(usual * 2 + rare)

    def model(self, depth, given=None):
        class Plain(BaseModel):
            model_config = ConfigDict(
                frozen=True, extra=self.random.choice(["ignore", "forbid", "allow"]), strict=self.random.random() < 0.2
            )

        class Computing(Plain):
            @computed_field(alias=self.random.choice([None, "Size"]))
            def size(self) -> int:
                return 3

        fields = self.fields(depth, given)
        declared = {name: (kind.hint, Field(**self.options(name))) for name, kind in fields.items()}
        made = create_model(f"M{next(self.numbers)}", __base__=self.random.choice([Plain, Computing]), **declared)
        return Kind(made, lambda: made.model_construct(**{name: kind.make() for name, kind in fields.items()}))

    def record(self, depth):
        fields, title = self.fields(depth), f"R{next(self.numbers)}"
        hints = {name: Annotated[kind.hint, Field(**self.options(name))] for name, kind in fields.items()}
        plain = [(name, kind.hint) for name, kind in fields.items()]
        made = self.random.choice(
            [dataclasses.make_dataclass(title, hints.items()), TypedDict(title, hints), NamedTuple(title, plain)]
        )
        return Kind(made, lambda: made(**{name: kind.make() for name, kind in fields.items()}))


def test_what_one_function_returns_the_next_receives_equal_or_it_is_refused_with_its_path():
    endings = Counter()
    for seed in range(200):
        types = Types(seed)
        kind = types.any(1 + seed % 3)
        signature = Signature(relay(kind.hint))
        warned = signature.result_shape.losses()
        for _ in range(4):
            types.unfit = False
            value = kind.make()
            try:
                arrived = received(stored(value, signature), signature)
            except Stopped as refusal:
                assert types.unfit or warned, (seed, value, str(refusal))
                assert str(refusal).startswith(("result", "input.value")) and "hunter2" not in str(refusal)
                endings["refused"] += 1
            else:
                assert arrived == value or warned, (seed, value, arrived)
                endings["warned" if warned else "equal"] += 1

    assert endings["equal"] > 4 * endings["warned"] and endings["refused"] > 20


def test_a_model_that_a_client_sends_arrives_equal_or_is_refused_with_its_path():
    for seed in range(60):
        types = Types(seed)
        kind = types.model(seed % 2)
        signature, value = Signature(relay(kind.hint)), kind.make()
        if signature.result_shape.losses() and not types.unfit:
            continue
        try:
            sent = decode(encode(to_json({"input": value}, Limits())))["input"]
        except Refused as refusal:
            assert types.unfit and refusal.errors[0].path.startswith("input.f"), seed
        else:
            assert signature.result_shape.losses() or received(sent, signature) == value, seed
