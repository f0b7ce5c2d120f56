import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quorum.config.judge import JudgeConfig
from quorum.evaluators.llm import Expected
from quorum.evaluators.rubric import RubricEvaluator
from quorum.judging.replies import parse_reply

JUDGE = RubricEvaluator(JudgeConfig(name="j", provider="openai", model="m"))
IDS = ["1", "2", "3"]
ONE = '{"results": [{"id": "1", "justification": "ok", "winner": "B", "confidence": "HIGH"}]}'


def parsed(text, ids=IDS, dimensions=()):
    return parse_reply(text, JUDGE, dict.fromkeys(ids, Expected(dimensions)))


def winners(text, ids=IDS):
    return {item_id: member.winner for item_id, member in parsed(text, ids).items()}


def reply(*members):
    return json.dumps({"results": list(members)})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"winner": "b"}, "B"),
        ({"winner": "\u200bB"}, "B"),
        ({"winner": " Tie\n"}, "tie"),
        ({"winner": "B", "justification": "a close call: A is wordier"}, "B"),
        ({"winner": "AB"}, None),
        ({"winner": None}, None),
        ({"winner": ["A"]}, None),
        ({"justification": "A is better"}, None),
    ],
)
def test_a_winner_is_read_leniently_and_never_guessed(fields, expected):
    assert winners(reply({"id": "1", **fields})).get("1") == expected


def test_members_are_matched_by_id():
    members = [{"id": i, "winner": w} for i, w in [("3", "A"), ("1", "A"), (1, "B"), ("9", "A")]]
    assert winners(reply(*members)) == {"3": "A"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [(4, 4), ("4", 4), (4.0, 4), *((v, None) for v in (90, 0, 4.5, float("nan"), True, None, ""))],
)
def test_a_score_off_the_scale_is_missing_not_clamped(value, expected):
    members = parsed(reply({"id": "1", "x": value, "y": 2}), dimensions=["x", "y"])
    assert [m.scores for m in members.values()] == ([{"x": expected, "y": 2}] if expected else [])


def test_a_dimension_of_any_name_is_read_as_a_score():
    name = '{"serious": ["yes", "no"]}'
    assert parsed(reply({"id": "1", name: 4}), dimensions=[name])["1"].scores == {name: 4}


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{ONE}\n```",
        f"Here it is [as asked]:\n{ONE}\nI hope {{this}} helps.",
        f'<think>Perhaps {{"id": "1", "winner": "A"}}?</think>\n{ONE}',
        f'Perhaps {{"id": "1", "winner": "A"}}?</think>\n{ONE}',
        f'[THINK]Perhaps {{"id": "1", "winner": "A"}}?[/THINK]{ONE}',
        '[{"id": 1, "winner": "B"}]',
        '{"id": "1", "winner": "B", "justification": "two\nlines"}',
        reply({"id": "1", "winner": "B", "justification": '</think> {"id": "1", "winner": "A"}'}),
    ],
)
def test_json_is_found_in_fences_and_prose(text):
    assert winners(text) == {"1": "B"}


@pytest.mark.parametrize(
    "text",
    [
        "Hard to say.",
        ONE[:-4],
        f"<think>{ONE}",
        f"{ONE} Or rather: {ONE.replace('B', 'A')}",
        '{"id": "1", "winner": "A", "winner": "B"}',
        pytest.param('[{"a":' * 100_000, id="deep"),
        pytest.param('{"' * 100_000, id="false starts"),
        pytest.param('{"id": ' + "9" * 10_000 + "}", id="long number"),
    ],
)
def test_what_is_unclear_gives_no_verdict(text):
    assert winners(text) == {}


_JUNK = st.recursive(
    st.none() | st.floats() | st.sampled_from(["", "AB", "\ud83d"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("winner"), inner),
    max_leaves=3,
)
_WINNERS = {"A": "A", " b": "B", "TIE": "tie"}
_MEMBERS = st.fixed_dictionaries(
    {"id": st.sampled_from(["2", 2, "3", "9"]), "winner": st.sampled_from([*_WINNERS, "AB", None])},
    optional={"justification": _JUNK, "confidence": _JUNK},
)


@given(st.lists(_MEMBERS | _JUNK, max_size=4), st.text(st.characters(exclude_characters="{[<")))
def test_any_reply_gives_only_valid_verdicts(others, prose):
    """One sound member stands among the others, so that there is always a verdict to check."""
    sent = [{"id": "1", "winner": "A", "justification": "\ud83d"}, *others]
    members = parsed(prose + reply(*sent) + prose)

    objects = [each for each in sent if isinstance(each, dict)]
    named = [(str(each["id"]), each["winner"]) for each in objects if "id" in each]
    counts = Counter(item_id for item_id, _ in named)
    assert {item_id: member.winner for item_id, member in members.items()} == {
        item_id: _WINNERS[winner]
        for item_id, winner in named
        if item_id in IDS and counts[item_id] == 1 and winner in _WINNERS
    }
    for member in members.values():
        assert "\ud83d" not in member.justification
        assert member.confidence is None


@given(_JUNK.map(json.dumps) | st.text())
def test_a_reply_without_members_gives_no_verdict(text):
    assert winners(text) == {}
