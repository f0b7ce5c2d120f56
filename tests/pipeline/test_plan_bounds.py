"""`quorum plan` against real runs: the calls made lie between its least and its most."""

import csv
import os
import random

import pytest

from quorum.llm.budget import paid_calls
from quorum.pipeline.execute import Interruption
from quorum.pipeline.forecast import forecast
from quorum.pipeline.preflight import check_access
from quorum.pipeline.prepare import prepare
from quorum.pipeline.run import begin, execute
from quorum.stopping.registry import RULES
from tests.support.server import by_length

PROTOCOLS = ["pairwise", "score", "esa", "mqm", "grade"]
LANGUAGES = ["german", "french", "czech"]
# More seeds search further.
SEEDS = range(int(os.environ.get("QUORUM_TEST_SEEDS", 1)))


def judge_by_length(item, call):
    if "criteria" in item or "output" not in item or "materials" in item:
        return by_length(item, call)
    error = {"span": "x", "category": "other", "severity": "minor"}
    length = item["output"].count("x")
    if '"errors"' not in call.system and "0 (worst)" not in call.system:
        return by_length(item, call)
    return {"score": length, "errors": [error] * length}


def draw_outputs(path, rng):
    """Systems that may be far apart or level, and that may often write the same text."""
    languages, systems = LANGUAGES[: rng.choice([1, 3, 3])], "abc"[: rng.choice([2, 3])]
    lead, alike, shares_sources = rng.choice([0, 1, 5]), rng.choice([0, 0.3]), rng.random() < 0.5
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["item_id", "language", "source", "reference", "system", "output"])
        for language in languages:
            for item in range(rng.choice([23, 50, 70])):
                source = f"Line {item}" if shares_sources else f"Line {item} for {language}"
                for rank, system in enumerate(systems):
                    text = f"Satz {item} {system} " + "x" * (rng.randrange(4) + lead * rank)
                    text = f"Satz {item}" if rng.random() < alike else text
                    writer.writerow([item, language, source, f"Satz {item}", system, text])


def draw_settings(protocol, rule, rng):
    settings = [f"protocol={protocol}", f"stop={rule}", f"pack={rng.choice([7, 20, 20])}"]
    settings += rng.choice(
        [
            ["stages=[pairwise]"],
            ["stages=[pointwise,pairwise]", f"pointwise_items={rng.choice([15, 40])}"],
        ]
    )
    is_gate = RULES.find(rule).tests_margin
    rotates = not is_gate and rng.random() < 0.4
    settings += ["judges=[openai,anthropic]", "panel=rotate"] if rotates else ["judges=[openai]"]
    if "mean_items" in RULES.find(rule).settings:
        settings += [f"stop.mean_items={rng.choice([20, 40, 80])}"]
    if RULES.find(rule).stops_early:
        settings += [f"stop.look={rng.choice([10, 20])}"]
        settings += [f"stop.scope={rng.choice(['language', 'pooled'])}"] * (not is_gate)
    if protocol == "pairwise":
        settings += rng.choice(
            [[], ["stop.skip_second_on_tie=true"], ["orders=one"]][: 3 - is_gate]
        )
    if protocol == "grade":
        settings += ["task.rubric={criteria: {right: Is it right}}"]
    return settings + ["anchor=a"] * is_gate


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rule", ["precision", "decide", "gate", "rank", "best", "all"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_run_makes_the_calls_that_its_plan_allows(tmp_path, server, protocol, rule, seed):
    server.policy = judge_by_length
    rng = random.Random(f"{protocol} {rule} {seed}")
    draw_outputs(tmp_path / "outputs.csv", rng)
    settings = draw_settings(protocol, rule, rng)
    where = [f"dataset.path={tmp_path / 'outputs.csv'}", f"store={tmp_path / 'store'}"]
    prepared = prepare([*where, "executor=local", "metrics=[]", *settings])
    planned = forecast(prepared).total
    begin(prepared)
    assert not execute(prepared, check_access(prepared.judges, [], "local"), Interruption())
    least, made, most = planned.least.calls, len(server.calls()), planned.most.calls
    assert paid_calls(prepared.store)[0] == made, "no call is a retry"
    assert 0 < least <= made <= most, settings
