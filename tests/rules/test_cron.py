"""The times that a cron line names."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from synedrix.domain.plans.cron import read_cron
from synedrix.domain.plans.schedules import NewSchedule, check_times
from tests.plans.support import refusal

NEW_YEAR = datetime(2025, 1, 1, tzinfo=UTC)


def times(line, zone, after, count):
    found = read_cron(line, zone)[0].after(datetime.fromisoformat(after))
    return [f"{time.astimezone(ZoneInfo(zone)):%d %H:%M%z}" for time in islice(found, count)]


@pytest.mark.parametrize(
    ("line", "zone"),
    [
        ("30 2 * * *", "Europe/Berlin"),
        ("30 1 * * *", "America/New_York"),
        ("30 2 * * *", "Australia/Sydney"),
        ("15 2 * * *", "Australia/Lord_Howe"),
        ("45 1 * * *", "Australia/Lord_Howe"),
        ("@daily", "America/Santiago"),
        ("30 23 * * *", "America/Santiago"),
        ("@daily", "America/Havana"),
        ("30 1 * * *", "Europe/Dublin"),
        ("30 1 * * *", "Antarctica/Troll"),
    ],
)
def test_a_daily_line_fires_once_on_each_day_of_a_year(line, zone):
    days = [time.astimezone(ZoneInfo(zone)).date() for time in islice(read_cron(line, zone)[0].after(NEW_YEAR), 366)]

    assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(days=1)}


def test_a_skipped_time_fires_as_the_clocks_jump_and_a_repeated_one_the_first_time():
    berlin, lord_howe = "Europe/Berlin", "Australia/Lord_Howe"

    assert times("30 2 * * *", berlin, "2025-03-29T12:00Z", 2) == ["30 03:00+0200", "31 02:30+0200"]
    assert times("30 2 * * *", berlin, "2025-10-25T12:00Z", 2) == ["26 02:30+0200", "27 02:30+0100"]
    assert times("30 2 * * *", berlin, "2025-10-26T01:10Z", 1) == ["27 02:30+0100"]
    assert times("20,40 2 * * *", lord_howe, "2025-10-04T00:00Z", 2) == ["05 02:30+1100", "05 02:40+1100"]


@pytest.mark.parametrize(
    ("line", "minutes", "zone"),
    [
        ("30 * * * *", 60, "Europe/Berlin"),
        ("@hourly", 60, "America/Santiago"),
        ("*/15 * * * *", 15, "Australia/Lord_Howe"),
    ],
)
@pytest.mark.parametrize("start", ["2025-03-29T00:00Z", "2025-09-06T00:00Z", "2025-10-04T00:00Z", "2025-10-25T00:00Z"])
def test_a_line_for_every_hour_keeps_its_pace(line, minutes, zone, start):
    start = datetime.fromisoformat(start)
    found = takewhile(lambda time: time < start + timedelta(days=9), read_cron(line, zone)[0].after(start))

    assert {later - earlier for earlier, later in pairwise(found)} == {timedelta(minutes=minutes)}


@pytest.mark.parametrize(
    ("line", "zone", "words"),
    [
        ("0 9 1 * MON", "UTC", "either"),
        ("0 0 9 * * *", "UTC", '"0 0 9 * * * *"'),
        ("0 9 * * 1-7", "UTC", "Sunday"),
        ("@every 1d", "Europe/Berlin", "no effect"),
        ("@every 1500ms", "UTC", "parts of a second"),
        ("@daily", "Local", "machine"),
    ],
)
def test_a_line_that_may_be_misread_is_warned_of(line, zone, words):
    [warning] = read_cron(line, zone)[1]

    assert words in warning.message


@pytest.mark.parametrize("line", ["0 9 * * MON-FRI", "0 9 1 * *", "0 0 9 * * * *", "@every 10m", "@weekly"])
def test_a_plain_line_is_not(line):
    assert read_cron(line, "UTC")[1] == []


@pytest.mark.parametrize(
    ("line", "zone", "words"),
    [
        ("0 0 30 2 *", "UTC", "never fires"),
        ("0 0 1 1 * 2020", "UTC", "never fires"),
        ("0 30 9 * * MON", "UTC", "If the first is seconds"),
        ("@every 10", "UTC", "not a length of time"),
        ("@daily", "Europe", "no time zone"),
        ("@daily", "/etc/localtime", "no time zone"),
    ],
)
def test_a_line_that_cannot_work_is_refused(line, zone, words):
    [problem] = refusal(check_times, NewSchedule(cron=line, time_zone=zone, goal={}), NEW_YEAR)

    assert words in problem.message
