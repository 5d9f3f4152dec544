from decimal import Decimal

import pytest

from synedrix.domain.values.conditions import within
from synedrix.domain.values.references import NoValue, TooLarge, parse_template, resolve, trusted
from tests.plans.support import ref

DATA = {"a": {"x.y": [10, 20], "none": None, "price": Decimal("1.50"), "sly": {"$from": "a.price"}}}


def filled(written, max_text=1000, **options):
    return resolve(parse_template(written, (), trusted), within(DATA), max_text, **options)


def test_a_path_written_as_a_list_can_hold_dots():
    assert filled({"n": [ref(["a", "x.y", 1])]}) == {"n": [20]}


def test_a_default_stands_in_for_no_value_but_not_for_null():
    assert filled(ref("a.gone", default=ref("a.lost", default=3))) == 3
    assert filled(ref("a.none", default=3)) is None


def test_a_reference_inside_data_or_a_literal_is_not_followed():
    assert filled([ref("a.sly"), {"$literal": ref("a.price")}]) == [{"$from": "a.price"}] * 2


def test_concat_writes_what_is_not_text_as_compact_json():
    assert filled({"$concat": ["€", ref("a.price"), " ", ref(["a", "x.y"]), None]}) == "€1.50 [10,20]null"


def test_concat_stops_at_the_size_limit():
    with pytest.raises(TooLarge):
        filled({"$concat": ["abc", "def"]}, max_text=5)


def test_a_missing_value_is_an_error_unless_a_stand_in_is_given():
    assert filled({"n": ref("a.gone")}, absent=None) == {"n": None}
    with pytest.raises(NoValue) as caught:
        filled({"n": ref("a.gone")})
    assert caught.value.path == ("a", "gone")
