"""`protocol=grade`: criteria from the rubric and the item, answered by an LLM."""

import json
from pathlib import Path

import pytest

import quorum
from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.config.criteria import Criterion
from quorum.config.dataset import DatasetConfig
from quorum.config.judge import JudgeConfig
from quorum.config.task_files import load_task
from quorum.core.errors import QuorumError
from quorum.datasets.load import load_dataset
from quorum.datasets.prompts import rubric_for
from quorum.evaluators.grade import asking
from quorum.evaluators.registry import evaluator_for
from quorum.judging.bounds import bounded_schema
from quorum.judging.prompts import request_for
from quorum.records.judgments import Question
from quorum.store import Store
from tests.support.server import Server

RUN = ["dataset.path=outputs.jsonl", "stop=all", "judges=[openai]", "executor=local"]


def as_written(item, call):
    """The output says what the judge will choose."""
    return json.loads(item["output"])


def write(rows):
    with open("outputs.jsonl", "w", encoding="utf-8") as file:
        for row in rows:
            output = json.dumps(row["output"])
            print(json.dumps({"language": "english", **row, "output": output}), file=file)


def means(report, model, table="scores"):
    return {row["dimension"]: row for row in report[table] if row["model"] == model}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(as_written) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


def test_qa_gives_a_rate_for_each_choice_and_a_winner(server):
    said = {
        "good": ["correct"] * 8 + ["Incorrect ", "not_attempted"],
        "poor": ["correct"] * 2 + ["incorrect"] * 7 + ["perhaps"],
    }
    write(
        {"item_id": n, "source": f"Q{n}?", "reference": "A" if n < 10 else "", "system": system}
        | {"output": {"answer": choice}}
        for system, choices in said.items()
        for n, choice in enumerate([*choices, "correct"])
    )
    report = quorum.run("task=qa", *RUN, "anchors=[poor]").report
    good, poor = means(report, "good"), means(report, "poor")
    assert {name: row["mean"] for name, row in good.items()} == {
        "grade": 0.8,
        "answer": 0.8,
        "answer=correct": 0.8,
        "answer=incorrect": 0.1,
        "answer=not_attempted": 0.1,
    }
    assert good["grade"]["ci_low"] < 0.8 < good["grade"]["ci_high"]
    # Neither a choice that was not offered nor an item without a reference is a wrong answer.
    assert (poor["grade"]["mean"], poor["grade"]["n_missing"]) == (pytest.approx(2 / 9), 2)
    [row] = report["comparisons"]
    assert (row["n_wins"], row["n_losses"], row["ties"]) == (6, 0, 3)
    [shown] = server.calls()[0].items[0]["criteria"]
    assert set(shown) == {"name", "ask", "choices"}
    assert shown["choices"] == ["correct", "incorrect", "not_attempted"]


def checklist(n, points):
    """HealthBench's form. Criterion k is met where bit k of the item's number is set."""
    asked = [{"criterion": f"C{n}.{k}", "points": p, "tags": ["x"]} for k, p in enumerate(points)]
    met = {str(k + 1): "yes" if n >> k & 1 else "no" for k in range(len(points))}
    return {"item_id": n, "source": f"Q{n}", "system": "one", "rubrics": asked, "output": met}


@pytest.mark.parametrize("points", [[(5, 3, 2, -4, -6)], [(5, -8), (1, 2, 3, -1, 4)]])
def test_checklists_share_calls_and_their_weights_change_for_free(server, points):
    def expected(sign):
        weights = [[p if p > 0 else sign * p for p in points[n % len(points)]] for n in range(200)]
        write(checklist(n, own) for n, own in enumerate(weights))
        shares = (
            sum(p for k, p in enumerate(own) if n >> k & 1) / sum(p for p in own if p > 0)
            for n, own in enumerate(weights)
        )
        return pytest.approx(sum(shares) / 200)

    for sign in (1, -1):
        right = expected(sign)
        report = quorum.run(
            "task=checklist", *RUN, "pointwise_items=200", "judge.openai.model=gpt-4o-2024-08-06"
        ).report
        assert {name: row["mean"] for name, row in means(report, "one").items()} == {"grade": right}
        assert len(server.calls()) == 10


def test_an_unanswered_criterion_is_missing(server):
    rows = [checklist(3, (1, 1)) | {"item_id": n, "source": f"Q{n}"} for n in range(4)]
    rows[0]["output"] = {"1": "yes"}
    write(rows)
    grade = means(quorum.run("task=checklist", *RUN).report, "one")["grade"]
    assert (grade["mean"], grade["n"], grade["n_missing"]) == (1, 3, 1)


@pytest.mark.parametrize(
    ("points", "arguments", "message"),
    [
        ((-1,), ["task=checklist"], "Item 1 in English: a grade is a share of the positive"),
        (("many",), ["task=checklist"], "criterion 1.*weight"),
        ((1,), ["task=instruction", "protocol=grade"], "task.rubric=checklist"),
        ((1,), ["task=checklist", "protocol=score"], "protocol=score asks none"),
        ((1,), ["task=checklist", "protocol=pairwise"], "protocol=pairwise has no effect"),
        ((1,), ["task=qa"], "grades against a reference, and no item has one"),
        ((), ["task=checklist"], "no item has a criterion"),
        ((1,), ["task=qa", "task.rubric.criteria.grade=Good?"], "cannot be called 'grade'"),
    ],
)
def test_what_cannot_be_graded_is_refused(server, points, arguments, message):
    write([checklist(0, (1,) * len(points)), checklist(1, points)])
    with pytest.raises(QuorumError, match=message):
        quorum.run(*arguments, *RUN)
    assert not server.calls()


CHAT = [
    {"role": role, "content": f"{role} says {n}"}
    for n, role in enumerate(["user", "assistant", "user"])
]
HEALTHBENCH = {
    "prompt": CHAT,
    "rubrics": [{"criterion": "Asks back.", "points": 7, "tags": ["axis:context"]}],
    "example_tags": ["theme:context seeking"],
    "ideal_completions_data": {"ideal_completion": "A long and careful answer, in many words."},
    "canary": "healthbench: a long text that marks the file for those who filter it out",
}
WILDBENCH = {
    "conversation_input": [message | {"language": "English", "toxic": False} for message in CHAT],
    "references": {"gpt-4": "A long and careful answer."},
    "checklist": ["Asks back."],
    "intent": "The user wants to be answered, at some length and with care.",
    "primary_tag": "Information seeking",
    "secondary_tags": ["Reasoning", "Advice seeking"],
}


@pytest.mark.parametrize(
    ("row", "key", "weight"), [(HEALTHBENCH, "prompt_id", 7), (WILDBENCH, "session_id", 1)]
)
def test_published_checklists_load(tmp_path, row, key, weight):
    path, task = tmp_path / "set.jsonl", load_task("checklist")
    path.write_text("".join(json.dumps(row | {key: name}) + "\n" for name in ("a", "b")))
    data = load_dataset(DatasetConfig(name="file", path=str(path)), task, ["english"])
    first, second = sorted(data.items["english"], key=lambda item: item.item_id)
    assert (first.item_id, second.item_id, first.source) == ("a", "b", "user says 2")
    assert first.history == ["user says 0", "assistant says 1"]
    assert rubric_for(task, first).criteria == {"1": Criterion(ask="Asks back.", weight=weight)}


@pytest.mark.parametrize("name", ["qa", "refusal", "grounded", "checklist"])
def test_each_task_has_a_sample_that_it_can_grade(name):
    task = load_task(name)
    data = load_dataset(DatasetConfig(name="sample"), task)
    assert len(data.items) == 4
    for item in (item for items in data.items.values() for item in items):
        assert rubric_for(task, item).criteria
        assert (item.reference is not None, "passage" in item.metadata) == (
            name == "qa",
            name == "grounded",
        )


def test_an_open_judge_can_only_give_each_criterion_one_of_its_choices():
    judge = evaluator_for(JudgeConfig(name="j", provider="engine", model="m", protocol="grade"))
    question = asking(Question(None, "German", "Q", "A"), load_task("qa").rubric.criteria)
    schema = bounded_schema(request_for(judge, [question]), None)
    [member] = schema["properties"]["results"]["prefixItems"]
    [grade] = member["properties"]["grades"]["prefixItems"]
    assert grade["properties"]["name"] == {"const": "answer"}
    assert grade["properties"]["choice"] == {"enum": ["correct", "incorrect", "not_attempted"]}


def test_random_scores_on_a_rubric_correct_its_means_too(server):
    """The judge gives one point more than people."""
    rows = [{"item_id": n, "source": f"Q{n}", "system": "one"} for n in range(24)]
    write(row | {"output": {"overall": 3 + n % 3}} for n, row in enumerate(rows))
    settings = ["task=instruction", "task.rubric={overall: Good.}", *RUN, "store=store", "run_id=r"]
    quorum.run(*settings)
    Path("scores.csv").write_text(
        "item_id,system,score\n" + "".join(f"{n},one,{2 + n % 3}\n" for n in range(12))
    )
    import_labels(
        Store.open("store").for_run("r"), Path("scores.csv"), ImportOptions(random_sample=True)
    )
    report = quorum.run(*settings).report
    for table in ("scores", "overall_scores"):
        row = means(report, "one", table)["overall"]
        assert (row["mean"], row["human_mean"]) == (4, pytest.approx(3))
        assert 2 < row["human_ci_low"] < 3 < row["human_ci_high"] < 4
