"""Whole runs in which models generate."""

import pytest

from tests.support.commands import quorum, report_of
from tests.support.engines import smollm2

SCRIPTED = "engine: tests.support.engines:Scripted, cpus: 1, batch_size: 4, revision: v1"


def hosted(name):
    endpoint = f"provider: openai, model: hosted-{name}, price: {{input: 1, output: 1}}"
    return f"model.{name}={{endpoint: {{{endpoint}}}, revision: v1}}"


def test_a_failing_model_ends_alone_and_its_finished_batches_are_kept(tmp_path, server, evaluate):
    log, once = tmp_path / "log", tmp_path / "once"
    fault = f"{{fault: out_of_memory, from_call: 3, once: {once}, log: {log}}}"
    arguments = [
        *("models=[shaky,steady]", "anchor=base", "language=de", "max_items=20", "judges=[openai]"),
        *(f"model.shaky={{{SCRIPTED}, options: {fault}}}", hosted("steady"), hosted("base")),
    ]
    server.chat = lambda call: f"{call.model} says {len(call.prompt)}"
    report = evaluate(*arguments)
    statuses = {row["model"]: row["status"] for row in report["comparisons"]}
    assert statuses["shaky"] == "incomplete" != statuses["steady"]
    assert "out of memory" in report["problems"][0]

    log.write_text("")
    report = evaluate(*arguments)
    assert report["complete"]
    # Two of its five batches were stored.
    assert log.read_text().count("call") == 3

    log.write_text("")
    assert evaluate(*arguments, "stages=[pairwise]", run_id="other")["complete"]
    assert not log.read_text()


def test_hosted_models_draw_samples_within_the_runs_budget(server, evaluate):
    arguments = ["task=instruction", "language=de", "max_items=3", "samples=2", "models=[a,b]"]
    arguments += [hosted("a"), hosted("b"), "judges=[gemini]", "stages=[generate,pairwise]"]
    server.chat = lambda call: f"Answer {len(server.log)}"
    assert not evaluate(*arguments, "budget_usd=0.000001")["complete"]
    assert not server.calls()

    report = evaluate(*arguments, "budget_usd=1")
    assert {row["n"] for row in report["outputs"]} == {3 * 2}
    assert report["comparisons"][0]["n_sampled"] == 3
    assert {row["provider"]: row["calls"] for row in report["cost"]} == {
        "a": 6,
        "b": 6,
        "gemini": 2,
    }


def test_alpaca_eval_texts_run_in_small_packs(recorded, server, evaluate):
    path = recorded / "pairwise/alpacaeval2/outputs.jsonl.gz"
    report = evaluate(f"dataset.path={path}", "task=instruction", "judges=[anthropic]", "stop=all")
    assert [row["n_sampled"] for row in report["comparisons"]] == [100] * 3
    assert min(len(call.items) for call in server.calls()) < 10


@pytest.mark.slow
def test_small_chat_models_follow_instructions_and_hold_dialogues(tmp_path, server):
    result = quorum(
        *("run", "task=[instruction,dialogue]", "models=[smollm2-360m]", "anchor=smollm2-135m"),
        *("language=de", "max_items=2", "judges=[openai]", f"store={tmp_path}", "run_id=run"),
        *("model.smollm2-360m.max_tokens=24", "model.smollm2-135m.max_tokens=24"),
        *(f"model.smollm2-360m.path={smollm2('360M')}", f"model.smollm2-135m.path={smollm2()}"),
        "executor=local",
    )
    assert result.returncode == 0, result.stderr
    report = report_of(tmp_path)
    for rows in ("comparisons", "checks", "scores"):
        assert {row["task"] for row in report[rows]} == {"instruction", "dialogue"}
    assert [row["loads"] for row in report["engines"]] == [1, 1]
