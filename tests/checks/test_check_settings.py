import pytest
from pydantic import ValidationError

from quorum.config.checks import Check
from tests.support.server import Server


@pytest.mark.parametrize(
    "given",
    [
        {"type": "json_structure", "required_keys": ["a"], "schema": {"const": None}},
        {"type": "contains", "value": "x", "blocking": True, "name": "greets", "turn": -1},
        {"type": "regex", "pattern": r"\p{Lu}\d+"},
        {"type": "length", "min_chars": 0},
        {"type": "forbidden", "values": ["x"], "ignore_case": False},
        {"type": "wrong_language", "language": "maltese"},
        {"type": "numbers"},
    ],
)
def test_a_check_is_dumped_as_it_was_written(given):
    check = Check.model_validate(given)
    assert check.model_dump(mode="json") == {"blocking": False} | given
    assert Check.model_validate_json(check.model_dump_json(by_alias=True)) == check


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"type": "contain", "value": "x"}, "Did you mean 'contains'"),
        ({"type": "contains"}, "needs 'value'"),
        ({"type": "contains", "value": ""}, "at least 1"),
        ({"type": "contains", "values": ["x"]}, "Did you mean 'value'"),
        ({"type": "contains", "value": "x", "blockng": True}, "Did you mean 'blocking'"),
        ({"type": "forbidden", "values": []}, "at least 1"),
        ({"type": "regex", "pattern": "("}, "Not a regular expression"),
        ({"type": "regex", "pattern": "(" * 900 + ")" * 900}, "Not a regular expression"),
        ({"type": "regex", "pattern": "((a{999}){999}){999}"}, "repeats"),
        ({"type": "length"}, "needs 'min_chars' or 'max_chars'"),
        ({"type": "length", "min_chars": 5, "max_chars": 4}, "no output could pass"),
        ({"type": "numbers", "turn": 0}, "count from 1"),
        ({"type": "wrong_language", "language": "germn"}, "Did you mean 'german'"),
        ({"type": "json_structure", "schema": {"type": "objekt"}}, "Not a JSON Schema"),
        ({"type": "json_structure", "schema": {"$schema": 7}}, "Not a JSON Schema"),
        ({"type": "json_structure", "schema": {"pattern": "("}}, "Not a JSON Schema"),
        ({"type": "json_structure", "schema": {"pattern": "((a{999}){999}){999}"}}, "regex"),
        ({"type": "json_structure", "schema": {"$ref": "#/$defs/x"}}, "not in the schema"),
    ],
)
def test_a_check_that_could_not_work_is_refused(given, message):
    with pytest.raises(ValidationError, match=message):
        Check.model_validate(given)


def test_a_remote_reference_is_refused_and_never_fetched():
    with Server() as server:
        # Fetched, this address would give {}, which is a valid schema.
        schema = {"properties": {"a": {"$ref": f"{server.url}/counters"}}}
        with pytest.raises(ValidationError, match="nothing is ever fetched"):
            Check(type="json_structure", schema=schema)
