"""`provider=engine`: a judge that Quorum loads itself."""

import json
import shutil

import jsonschema
import pytest

from quorum.compose import as_yaml, compose, load_judge
from quorum.core.errors import QuorumError
from quorum.evaluators.registry import evaluator_for
from quorum.generation.weights import pinned_judge
from quorum.judging.bounds import bounded_schema
from quorum.judging.prompts import request_for
from tests.support.commands import command, write_outputs
from tests.support.engines import counted_events, events, smollm2, wordy, write_sources
from tests.support.judging import ask, pairs

JUDGE = ("judges=[engine]", "judge.engine.model=umpire", "stages=[generate,pairwise]")


def race(folder, **judge):
    log = folder / "log"
    data = write_sources(folder / "data.jsonl", 30, ("german", "french"))
    models = wordy("ours", log, 1), wordy("base", log), wordy("umpire", log, **judge)
    return ["models=[ours]", "anchor=base", "stop=decide", "stop.look=5", data, *models, *JUDGE]


def test_it_takes_its_turn_after_the_candidates_and_loads_once(tmp_path, evaluate):
    report = evaluate(*race(tmp_path), "budget_usd=0")
    assert [(row["winner"], row["n_missing"]) for row in report["comparisons"]] == [("ours", 0)] * 2
    assert report["comparisons"][0]["n_sampled"] > 5
    loads = [model for model, event, _ in events(tmp_path / "log") if event == "load"]
    assert loads == ["ours", "base", "engine"]
    [use] = [row for row in report["engines"] if row["model"] == "engine"]
    assert use["outputs"] == 2 * sum(row["n_sampled"] for row in report["comparisons"])

    (tmp_path / "log").write_text("")
    assert evaluate(*race(tmp_path), run_id="again")["complete"]
    assert not events(tmp_path / "log")


@pytest.mark.parametrize("from_call", [0, 2])
def test_a_failing_engine_stops_the_judge_and_the_run_resumes(tmp_path, evaluate, from_call):
    fault = {"fault": "out_of_memory", "from_call": from_call, "once": tmp_path / "once"}
    report = evaluate(*race(tmp_path, options=fault))
    [problem] = report["problems"]
    assert "umpire could not judge. It ran out of memory" in problem
    assert {row["status"] for row in report["comparisons"]} == {"incomplete"}
    assert evaluate(*race(tmp_path, options=fault))["complete"]


def test_a_judge_of_a_candidates_family_is_named_before_and_after(tmp_path, evaluate, caplog):
    report = evaluate(*race(tmp_path, family="gemma"), "model.base.family=gemini")
    assert "The judge engine is of one family with base" in caplog.text
    assert "same_family" in [caveat["code"] for caveat in report["caveats"]]


def test_it_is_known_by_its_weights(tmp_path):
    def key(folder, *more):
        judge = load_judge("engine", [f"judge.engine.model={tmp_path / folder}", *more])
        return pinned_judge(judge).fingerprint

    (tmp_path / "a").mkdir()
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / "a" / name).write_text("{}")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert key("a") == key("b")
    (tmp_path / "b/model.safetensors").write_text("trained")
    assert key("a") != key("b")


def test_its_model_takes_settings_and_survives_a_manifest(tmp_path):
    [job] = compose(["judges=[engine]", "model.gemma-4.gpus=2"])
    model = job.judges["engine"].engine_model
    assert (model["path"], model["gpus"]) == ("google/gemma-4-26B-A4B-it", 2)
    (tmp_path / "run.yaml").write_text(as_yaml(job))
    assert compose([f"experiment={tmp_path / 'run.yaml'}"])[0].judges == job.judges


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["judge.engine.model=gemma4"], "unknown model 'gemma4'. Did you mean"),
        (["judge.engine.base_url=http://localhost:1"], "no meaning under provider=engine"),
        (["judge.engine.batch=true", "judge.engine.model=u", "model.u.engine=a:B"], "no batch"),
        (
            ["judge.engine.model=u", "model.u.endpoint={provider: local, model: m}"],
            "served already",
        ),
        (["judge.engine.model=u", "model.u={engine: a:B, gpus: 1}"], "u needs"),
    ],
)
def test_what_cannot_judge_is_refused(tmp_path, evaluate, overrides, message):
    write_outputs(path := tmp_path / "outputs.csv")
    with pytest.raises(QuorumError, match=message):
        evaluate(f"dataset.path={path}", "judges=[engine]", *overrides)


def test_an_audit_loads_it_once(tmp_path, evaluate):
    evaluate(*race(tmp_path))
    (tmp_path / "log").write_text("")
    result = command("audit", "--store", tmp_path / "store", "--run-id", "run", "--items", "8")
    assert "engine" in result.stdout, result.stderr
    assert counted_events(tmp_path / "log", "load") == {"engine": 1}


def test_the_schema_admits_only_one_short_member_per_item():
    evaluator = evaluator_for(load_judge("engine"))
    schema = bounded_schema(request_for(evaluator, pairs(2)), evaluator.traits.main_measure.scale)
    member = {"justification": "Better.", "winner": "A", "confidence": "high"}
    first, second = member | {"id": "1"}, member | {"id": "2"}
    is_valid = jsonschema.Draft202012Validator(json.loads(json.dumps(schema))).is_valid
    assert is_valid({"results": [first, second]})
    endless = second | {"justification": "word " * 300}
    for wrong in ([first], [first, first], [first, second, second], [first, endless]):
        assert not is_valid({"results": wrong})


@pytest.mark.slow
def test_smollm2_gives_only_valid_replies_on_transformers():
    settings = [f"judge.engine.model={smollm2()}", "judge.engine.max_tokens=160", "pack=2"]
    answers = ask(pinned_judge(load_judge("engine", settings)), pairs(4))
    assert len(answers) == 4
    assert {answer.winner for answer in answers} <= {"A", "B", "tie"}
