"""People are shown Elo, and programs also get the rating."""

import json

import pytest

from tests.support.commands import command


def test_elo_gives_back_the_win_rate(tmp_path):
    votes = ["left,right,winner", *["a,b,left"] * 30, *["a,b,right"] * 10]
    (tmp_path / "votes.csv").write_text("\n".join(votes))
    a, b = json.loads(command("rank", tmp_path / "votes.csv", "--anchor", "b", "--json").stdout)
    assert b["elo"] == 1000
    assert 1 / (1 + 10 ** ((b["elo"] - a["elo"]) / 400)) == pytest.approx(0.75)
    assert 1000 < a["elo_ci_low"] < a["elo"] < a["elo_ci_high"]
    assert a["rating"] == pytest.approx(300)
    shown = command("rank", tmp_path / "votes.csv", "--anchor", "b").stdout
    assert "1,191 (" in shown and "Rating" not in shown
