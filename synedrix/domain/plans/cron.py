"""The times that a cron line names. Fields are read as Temporal reads them, as stored lines were written for it."""

import re
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import product
from zoneinfo import ZoneInfo

from synedrix.domain.errors import Problem, refused

SECOND = timedelta(seconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIELDS = {
    "second": (0, 59),
    "minute": (0, 59),
    "hour": (0, 23),
    "day": (1, 31),
    "month": (1, 12),
    "weekday": (0, 7),
    "year": (2000, 2100),
}
# The fewest letters that will do, and the names.
_NAMES = {
    "month": (3, "january february march april may june july august september october november december"),
    "weekday": (2, "sunday monday tuesday wednesday thursday friday saturday"),
}
_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6} | {
    unit: seconds * 10**9 for unit, seconds in (("s", 1), ("m", 60), ("h", 3600), ("d", 86400))
}
_SPAN = re.compile(rf"(\d+)({'|'.join(_NANOSECONDS)})")


@dataclass(frozen=True)
class Interval:
    every: timedelta
    offset: timedelta

    def after(self, moment: datetime) -> Iterator[datetime]:
        time = moment.astimezone(UTC) - (moment - _EPOCH - self.offset) % self.every
        while True:
            yield (time := time + self.every)


@dataclass(frozen=True)
class Calendar:
    allowed: dict[str, list[int]]
    zone: tzinfo

    def after(self, moment: datetime) -> Iterator[datetime]:
        while following := self._next(moment.astimezone(UTC)):
            yield (moment := following)

    def _next(self, moment: datetime) -> datetime | None:
        local = moment.astimezone(self.zone)
        # If the clocks are about to go back, earlier readings are still to come too.
        starts = {moment.replace(tzinfo=None) + _offset(local, fold) for fold in (0, 1)}
        found = (
            next((time for reading in self._readings(start) for time in self._times(reading) if time > moment), None)
            for start in starts
        )
        return min(filter(None, found), default=None)

    def _readings(self, start: datetime) -> Iterator[datetime]:
        """What the zone's clocks show when the line matches, in order, after `start`."""
        allowed = self.allowed
        for year, month in product((y for y in allowed["year"] if y >= start.year), allowed["month"]):
            for day in (date(year, month, d) for d in allowed["day"] if d <= monthrange(year, month)[1]):
                if day < start.date() or day.isoweekday() % 7 not in allowed["weekday"]:
                    continue
                for hour, minute in product(allowed["hour"], allowed["minute"]):
                    if (day, hour, minute) >= (start.date(), start.hour, start.minute):
                        whole = datetime(year, month, day.day, hour, minute, tzinfo=self.zone)
                        each = (whole.replace(second=second) for second in allowed["second"])
                        yield from (reading for reading in each if reading.replace(tzinfo=None) > start)

    def _times(self, reading: datetime) -> list[datetime]:
        """A line for every hour keeps its pace through a change of the clocks. Any other means each reading once."""
        first, second = (reading.replace(tzinfo=UTC) - _offset(reading, fold) for fold in (0, 1))
        hourly = len(self.allowed["hour"]) == 24
        if first <= second:
            return [first, second] if hourly else [first]
        if hourly:
            return []

        def has_jumped(seconds: int) -> bool:
            return (second + seconds * SECOND).astimezone(self.zone).utcoffset() == _offset(reading, 1)

        return [second + bisect_left(range((first - second) // SECOND), True, key=has_jumped) * SECOND]


def _offset(local: datetime, fold: int) -> timedelta:
    return local.replace(fold=fold).utcoffset() or timedelta()


def read_cron(line: str, time_zone: str) -> tuple[Interval | Calendar, list[Problem]]:
    """Its times, and where they may not be what its author expects. Raises `Refused`."""
    line, zone = line.strip(), _zone(time_zone)
    try:
        times, doubts = _interval(line, time_zone) if line.startswith("@every") else _calendar(line, zone)
    except ValueError as error:
        raise refused("invalid_document", str(error), "cron") from None
    warnings = [Problem("ambiguous_schedule", doubt, "cron") for doubt in doubts]
    if time_zone == "Local":
        message = "Local is the zone of whichever machine a worker runs on. Give a name such as Europe/Berlin."
        warnings.append(Problem("ambiguous_schedule", message, "time_zone"))
    return times, warnings


def _zone(name: str) -> tzinfo:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo("localtime" if name == "Local" else name)
    if name == "Local":
        return UTC
    message = f'there is no time zone "{name}". Give a name such as Europe/Berlin.'
    raise refused("invalid_document", message, "time_zone")


def _interval(line: str, time_zone: str) -> tuple[Interval, list[str]]:
    first, _, second = line.partition(" ")[2].partition("/")
    every, offset = _nanoseconds(first), _nanoseconds(second or "0")
    if not 10**9 <= every < 2**63 or offset >= every:
        raise ValueError("an interval must be from 1s to 292 years, and longer than its offset")
    doubts = ["parts of a second are left out"] if every % 10**9 or offset % 10**9 else []
    if time_zone != "UTC":
        doubts.append("@every counts from 1970 in UTC, so the time zone has no effect. For a time of day, use fields.")
    return Interval(every // 10**9 * SECOND, offset // 10**9 * SECOND), doubts


def _nanoseconds(text: str) -> int:
    if not re.fullmatch(rf"-?0|-(0+[a-z]+)+|({_SPAN.pattern})+", text):
        raise ValueError(f'"{text}" is not a length of time. Write "@every 10m", or with an offset, "@every 1d/9h30m".')
    return sum(int(count) * _NANOSECONDS[unit] for count, unit in _SPAN.findall(text))


def _calendar(line: str, zone: tzinfo) -> tuple[Calendar, list[str]]:
    written = _SHORTHANDS.get(line, line).split()
    if not 5 <= len(written) <= 7:
        raise ValueError(f"write minute, hour, day, month and weekday, or one of: @every {' '.join(_SHORTHANDS)}")
    fields = dict(zip(_FIELDS, written if len(written) == 7 else ["0", *written, "*"], strict=False))
    doubts = []
    if len(written) == 6:
        doubts.append(
            f"six fields are minute, hour, day, month, weekday and year. If the first is seconds, as some crons "
            f'have it, write seven: "{" ".join(written)} *".'
        )
    try:
        allowed = {
            name: sorted({value for part in text.split(",") for value in _values(name, part)})
            for name, text in fields.items()
        }
    except ValueError as error:
        raise ValueError(" Note that ".join([str(error), *doubts])) from None
    if not (fields["day"].startswith("*") or fields["weekday"].startswith("*")):
        doubts.append(
            "both the day and the weekday must match, where the usual cron fires on either. "
            "For either, add two schedules."
        )
    if allowed["weekday"] == [1, 2, 3, 4, 5, 6] and re.search("-0*7|/0*1", fields["weekday"]):
        doubts.append("the weekdays 1-7 leave Sunday out, where the usual cron has it in. For every day, write *.")
    return Calendar(allowed, zone), doubts


def _values(field: str, part: str) -> list[int]:
    low, high = _FIELDS[field]
    span, slash, step = part.partition("/")
    if slash and not (step.isdecimal() and int(step)):
        raise ValueError(f'the step in the {field} "{part}" must be a number from 1 up.')
    if span != "*":
        first, dash, last = span.partition("-")
        low = _value(field, first, low)
        high = _value(field, last, low) if dash else high if slash else low
    if field == "weekday" and (low, high, int(step or 1)) == (1, 7, 1):
        # Temporal leaves Sunday out of this one range, and a stored line keeps its meaning.
        high = 6
    return [value % 7 if field == "weekday" else value for value in range(low, high + 1, int(step or 1))]


def _value(field: str, text: str, least: int) -> int:
    (low, high), (letters, names) = _FIELDS[field], _NAMES.get(field, (0, ""))
    named = (n for n, name in enumerate(names.split(), low) if len(text) >= letters and name.startswith(text.lower()))
    value = int(text) if text.isdecimal() else next(named, -1)
    if not least <= value <= high:
        cure = " To end a range on Sunday, write 7." if field == "weekday" and value == 0 else ""
        raise ValueError(f'the {field} must be from {least} to {high}, not "{text}".{cure}')
    return value
