"""Judges and people see what the model was given: a prompt's columns, and earlier turns."""

import base64
import csv
import gzip
import json
import re

import pytest

from quorum.annotate.screens import describe
from quorum.annotate.units import unit_at
from quorum.core.errors import QuorumError
from quorum.replay.run import load_run
from quorum.store import Store
from tests.support.commands import command

PASSAGES = ["The ferry leaves at nine.", "The museum is shut on Mondays."]
PROMPT = "task.prompt={metadata.passage} Question: {source}"
JUDGED = ["task=instruction", "language=en", "judges=[openai]", "stages=[generate,pairwise]"]
HOSTED = [
    "models=[a,b]",
    *(f"model.{name}.endpoint={{provider: openai, model: hosted-{name}}}" for name in "ab"),
]


def data(tmp_path, rows):
    (path := tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return f"dataset.path={path}"


def answers(tmp_path, passages=PASSAGES):
    rows = (
        {
            "id": n,
            "source": "When?",
            "Passage": text,
            "note": "x",
            "system": s,
            "output": f"{s} {n}",
        }
        for n, text in enumerate(passages)
        for s in "ab"
    )
    return data(tmp_path, rows)


def judged(server):
    return [item for call in server.calls() for item in call.items]


def stratum_of(tmp_path, run_id="run"):
    return load_run(Store(str(tmp_path / "store")).for_run(run_id)).strata[0]


@pytest.mark.parametrize(
    "prompt", [PROMPT, PROMPT.replace("task.prompt", "model.a.prompts.instruction")]
)
def test_a_judge_sees_the_columns_that_a_prompt_uses(tmp_path, server, evaluate, prompt):
    rows = [{"source": "When?", "passage": text, "topic": "travel"} for text in PASSAGES]
    server.chat = lambda call: f"{call.model} answers"
    evaluate(data(tmp_path, rows), prompt, *HOSTED, *JUDGED)
    shown = [item["materials"] for item in judged(server)]
    assert sorted(shown, key=str) == [{"passage": text} for text in PASSAGES for _ in "ab"]
    assert all('"materials"' in call.system for call in server.calls() if call.items)


def test_task_show_names_the_columns_and_without_any_the_call_has_none(tmp_path, server, evaluate):
    evaluate(answers(tmp_path), *JUDGED)
    assert judged(server)
    assert not any("materials" in call.system + call.prompt for call in server.calls())
    before = len(judged(server))
    evaluate(answers(tmp_path), *JUDGED, "task.show=passage", run_id="shown")
    assert {item["materials"]["Passage"] for item in judged(server)[before:]} == {*PASSAGES}
    with pytest.raises(QuorumError, match=r"task.show names 'pasage'.*Did you mean 'Passage'"):
        evaluate(answers(tmp_path), *JUDGED, "task.show=[pasage]", run_id="typo")


def test_another_passage_is_another_question_for_judges_and_people(tmp_path, server, evaluate):
    evaluate(answers(tmp_path), PROMPT, *JUDGED)
    edited = answers(tmp_path, [PASSAGES[0], "The museum never shuts."])
    with pytest.raises(QuorumError, match="items differ"):
        evaluate(edited, PROMPT, *JUDGED)
    before = len(judged(server))
    evaluate(edited, PROMPT, *JUDGED, run_id="new")
    assert {i["materials"]["Passage"] for i in judged(server)[before:]} == {
        "The museum never shuts."
    }
    subjects = {
        unit_at(stratum_of(tmp_path, run_id), position, "ab").subject
        for run_id in ("run", "new")
        for position in (0, 1)
    }
    assert len(subjects) == 3


def test_labellers_and_the_reports_cards_show_the_materials(tmp_path, server, evaluate):
    evaluate(answers(tmp_path), PROMPT, *JUDGED)
    screens = [describe(unit_at(stratum_of(tmp_path), position, "ab")) for position in (0, 1)]
    shown = {(name, text["text"]) for screen in screens for name, text in screen["given"]}
    assert shown == {("Passage", text) for text in PASSAGES}

    store, sheet = tmp_path / "store", tmp_path / "packet.csv"
    made = command("labels", "packet", "--store", store, "--run-id", "run", "--out", sheet)
    assert not made.returncode, made.stderr
    rows = csv.DictReader(sheet.read_text("utf-8-sig").splitlines(keepends=True))
    assert {row["materials"] for row in rows} == {f"Passage:\n{text}" for text in PASSAGES}

    page = (store / "runs/run/report.html").read_text()
    *_, chunk = (gzip.decompress(base64.b64decode(p)) for p in re.findall(r"H4sI[\w+/=]+", page))
    cards = json.loads(chunk)["items"]
    assert {(name, text) for card in cards.values() for name, (text, _) in card["given"]} == shown


def chat(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(texts)]


@pytest.mark.parametrize("task", ["dialogue", "instruction"])
@pytest.mark.parametrize("closing", [(), ("An older model's answer.",)])
def test_given_turns_are_history(tmp_path, server, evaluate, task, closing):
    rows = [
        {"messages": chat("Name a city.", city, "How big is it?", *closing)}
        for city in ("Graz", "Brno")
    ]
    server.chat = lambda call: f"{call.model} says {call.messages[1][1]} is big"
    evaluate(data(tmp_path, rows), *HOSTED, *JUDGED[1:], f"task={task}")
    asked = [call.messages for call in server.calls() if not call.items]
    assert sorted(list(map(tuple, messages)) for messages in asked) == [
        [("user", "Name a city."), ("assistant", city), ("user", "How big is it?")]
        for city in ("Brno", "Brno", "Graz", "Graz")
    ]
    items = judged(server)
    assert len(items) == 4
    for item in items:
        city = item["a"].split()[-3]
        assert item["history"] == f"User: Name a city.\n\nAssistant: {city}"
        assert "Name a city" not in item["a"]
    [(heading, text)] = describe(unit_at(stratum_of(tmp_path), 0, "ab"))["given"]
    assert (heading, text["text"][:18]) == ("Earlier turns", "User: Name a city.")


def test_a_files_output_may_answer_the_last_turn_alone(tmp_path, server, evaluate):
    messages = chat("Name a city.", "Graz", "How big is it?")
    rows = [{"id": 1, "messages": messages, "system": s, "output": f"Big, says {s}."} for s in "ab"]
    evaluate(data(tmp_path, rows), *JUDGED[1:], "task=dialogue")
    assert {item["history"] for item in judged(server)} == {"User: Name a city.\n\nAssistant: Graz"}

    rows[1]["messages"] = chat("Name a city.", "Brno", "How big is it?")
    with pytest.raises(QuorumError, match="another history"):
        evaluate(data(tmp_path, rows), *JUDGED[1:], "task=dialogue", run_id="other")
