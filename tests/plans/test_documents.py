from decimal import Decimal

import pytest

from synedrix.domain.values import to_text
from tests.plans.support import read, refusal


@pytest.mark.parametrize(
    "text", ["NO", "on", "off", "Yes", "y", "2026-01-02", "2026-01-02T03:04:05Z", "12:30", "1_000", "0b1", "1.2.3", "="]
)
def test_what_only_yaml_1_1_would_convert_is_text(text):
    assert read(f"{text}: {text}").value == {text: text}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("true", True),
        ("FALSE", False),
        ("~", None),
        ("", None),
        ("010", 10),
        ("0o10", 8),
        ("0xff", 255),
        ("1e3", Decimal(1000)),
        ("-.5", Decimal("-0.5")),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ("|\n  true", "true"),
    ],
)
def test_yaml_scalars_follow_the_core_schema(text, value):
    found = read(f"key: {text}").value["key"]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("syntax", ["yaml", "json"])
def test_numbers_keep_every_digit(syntax):
    text = "[9007199254740993,123456789012345678901234567890,19.90,0.1234567890123456789012345678901234567890]"
    assert to_text(read(text, syntax).value) == text


@pytest.mark.parametrize(
    ("text", "syntax"),
    [
        ("task:\n  mode: hitl\n  name: a\n  'mode': none\n", "yaml"),
        ('{"task":\n {"mode": "hitl",\n  "name": "a",\n  "mod\\u0065": "none"}}', "json"),
    ],
)
def test_a_repeated_key_is_refused_with_both_lines(text, syntax):
    [found] = refusal(read, text, syntax)
    assert (found.code, found.path, found.line) == ("invalid_document", "task.mode", 4)
    assert "line 2" in found.message


def test_aliases_repeat_a_value():
    assert read("a: &retry {n: 3}\nb: *retry").value == {"a": {"n": 3}, "b": {"n": 3}}


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones():
    value = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}\nd: {'<<': *a}").value
    assert value["c"] == {"x": 0, "y": 1, "z": 2}
    assert value["d"] == {"<<": {"x": 1, "y": 1}}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a: 1\nb: *nothing", "no finished anchor"),
        ("a: 1\nb: &self [*self]", "no finished anchor"),
        ("a: 1\nb: {<<: 3}", "merges a mapping"),
        ("a: 1\nb: !!python/name:print ''", "not supported"),
        ("a: 1\nb: {{name}}", "Put quotes"),
        ("a:\n\tb: 1", "spaces, not tabs"),
        ("a:\xa0one\nb: two", "no-break spaces"),
        ("\n```yaml\na: 1\n```", "Remove the ``` lines"),
        ("---\n--- {a: 1}", "second document"),
        ("é: 1\nb: \x07", "U+0007"),
    ],
)
def test_yaml_that_is_not_one_plain_value_is_refused_with_its_line(text, advice):
    [found] = refusal(read, text)
    assert (found.code, found.line) == ("invalid_document", 2)
    assert advice in found.message


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('{"a": 1,\n "b" 2}', "column 6"),
        ('{"a": [\n1, ]}', "comma"),
        ('{"a": 1,\n // why\n "b": 2}', "no comments"),
        ("\n```json\n{}\n```", "Remove the ``` lines"),
    ],
)
def test_broken_json_is_refused_with_its_line_and_cause(text, advice):
    [found] = refusal(read, text, "json")
    assert (found.code, found.line) == ("invalid_document", 2)
    assert advice in found.message


@pytest.mark.parametrize(("text", "syntax"), [("", "yaml"), ("# later\n", "yaml"), (" \n", "json")])
def test_an_empty_file_is_called_empty(text, syntax):
    assert [error.message for error in refusal(read, text, syntax)] == ["the document is empty"]


@pytest.mark.parametrize(
    ("value", "syntax"),
    [
        ('"x\\u0000y"', "json"),
        ('"\\udc00"', "json"),
        ("NaN", "json"),
        ("-Infinity", "json"),
        ('"x\\0y"', "yaml"),
        (".nan", "yaml"),
        ("-.inf", "yaml"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_with_its_path(value, syntax):
    [found] = refusal(read, f'{{"input": {{"names": ["fine",\n {value}]}}}}', syntax)
    assert (found.code, found.path, found.line) == ("invalid_document", "input.names[1]", 2)


def test_a_key_that_cannot_be_stored_is_shown_escaped():
    assert [error.path for error in refusal(read, '{"a\\u0000": 1}', "json")] == ["a\\x00"]


SAMPLES = [
    ("name: Zoë Müller 東京 🙂\nnote: |\n  one\n  two\n", "yaml"),
    ('{"name": "Zoë Müller 東京 \\ud83d\\ude42",\n"note": "one\\ntwo\\n"}\n', "json"),
]


@pytest.mark.parametrize(("text", "syntax"), SAMPLES)
@pytest.mark.parametrize(
    "save",
    [str, lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n"), lambda text: f"\n\n{text}\n\n"],
    ids=["plain", "bom", "crlf", "blank lines"],
)
def test_the_way_a_file_was_saved_does_not_change_its_value(text, syntax, save):
    assert read(save(text), syntax).value == {"name": "Zoë Müller 東京 🙂", "note": "one\ntwo\n"}


def test_document_markers_are_allowed():
    assert read("%YAML 1.2\n---\na: 1\n---\n").value == {"a": 1}


@pytest.mark.parametrize("syntax", ["yaml", "json"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused_with_the_remedy(encoding, syntax):
    [found] = refusal(read, '{"name": "Zoë"}'.encode(encoding), syntax)
    assert "Save it as UTF-8" in found.message
