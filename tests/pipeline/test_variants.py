"""A model's own prompts and decoding, and a sweep's values as rivals."""

import json

import pytest

from quorum.compose import compose
from quorum.core.errors import QuorumError
from quorum.generation.conversation import Conversation
from quorum.generation.engines.chat import ChatFormat
from quorum.pipeline.prepare import prepare
from tests.support.commands import command, report_of
from tests.support.engines import counted_events, wordy, write_sources
from tests.support.server import Server, by_length

SYSTEMS = ["--multirun", "task.system=Be brief,Be long,null"]


@pytest.fixture
def run(tmp_path):
    """The overrides of a run on one model, `m`."""
    data = write_sources(tmp_path / "items.jsonl", 30, ("german", "french"))
    model = wordy("m", tmp_path / "log", engine="tests.support.engines:Parrot")
    return [data, model, "models=[m]", f"store={tmp_path}/store", "run_id=run", "executor=local"]


def served(server, provider="local", model="served"):
    url = server if isinstance(server, str) else server.base_url(provider)
    keys = {"provider": provider, "model": model, "base_url": url}
    return [*(f"model.e.endpoint.{key}={value}" for key, value in keys.items()), "models=[e]"]


@pytest.mark.slow
def test_values_become_rivals_of_one_load_and_the_judge_sees_no_prompt(run, tmp_path, monkeypatch):
    with Server(by_length) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        sweep = ["-m", "task.system=Add 1,Add 9,Add 3", "vary=task.system", "language=de,fr"]
        done = command("run", *run, *sweep, "judges=[openai]", "stages=[generate,pairwise]")
    report = report_of(tmp_path / "store")

    assert done.returncode == 0, done.stderr
    assert (report["answer"]["winner"], report["answer"]["task"]) == ("m[Add 9]", "translation")
    assert counted_events(tmp_path / "log", "load") == {"m": 1}
    assert server.calls() and not [call for call in server.calls() if "Add " in str(call.body)]


def test_a_sweep_without_vary_says_so_and_its_outputs_serve_the_rivals(run, tmp_path):
    sweep = [*run, *SYSTEMS, "language=de", "max_items=4"]
    planned = command("plan", *sweep).stdout
    command("run", *sweep)

    for text in (planned, report_of(tmp_path / "store")["answer"]["text"]):
        assert "not compared with each other" in " ".join(text.split())
        assert "vary=task.system" in text
    assert not prepare([*sweep, "vary=task.system", "run_id=next"]).outputs.work()


def test_an_anchor_keeps_the_tasks_prompt_or_is_one_of_the_values(run):
    [job] = compose([*run, *SYSTEMS, "vary=task.system", "anchor=m"])
    [other] = compose([*run, *SYSTEMS, "vary=task.system", "anchor=m[Be long]"])

    systems = {name: model.system for name, model in job.models.items()}
    assert systems == {"m[Be brief]": "Be brief", "m[Be long]": "Be long", "m[null]": "", "m": None}
    assert (job.anchors, other.anchors) == (("m",), ("m[Be long]",))


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["'One, two'", "x" * 40], ["One, two", "x" * 29 + "..."]),
        ([f"{'Same start. ' * 4}Be {w}." for w in ("kind", "keen")], ["...kind.", "...keen."]),
        (["x" * 40 + "a", "x" * 40 + "b"], [f"{'x' * 29}... #{n}" for n in (1, 2)]),
    ],
)
def test_long_values_are_cut_short_and_still_told_apart(run, values, names):
    [job] = compose([*run, "-m", f"model.m.system={','.join(values)}", "vary=model.m.system"])
    assert list(job.models) == [f"m[{name}]" for name in names]


def test_shots_are_turns_in_the_items_language(run, tmp_path):
    (tmp_path / "shots.csv").write_text(
        "Source;Target;Lang\nOne;Eins;de\nOne;Un;fra_Latn\nOK;OK;\n"
    )
    own = [f"model.m.shots={tmp_path}/shots.csv", "model.m.prompt={source} in {language}:"]
    [work] = prepare([*run, *own, "max_items=1"]).outputs.work()

    prompts = {r.item.language: Conversation(r).prompt() for r in work.requests}
    assert prompts["german"].messages[:2] == (("user", "One in German:"), ("assistant", "Eins"))
    assert [text for _, text in prompts["french"].messages[1::2]] == ["Un", "OK"]

    class Base:
        chat_template, added_tokens_decoder, all_special_ids, encode = None, {}, (), str

    text = ChatFormat(Base(), work.model).encode(prompts["german"])
    assert "One in German: Eins\n\nOK in German: OK\n\nSentence" in text


@pytest.mark.parametrize(
    ("provider", "model", "own", "sent"),
    [
        (
            "local",
            "served",
            ["adapter=tuned", "sampling.min_p=0.1"],
            {"model": "tuned", "min_p": 0.1},
        ),
        ("openai", "gpt-4.1", [], {"stop": ["\n", " to"]}),
        (
            "anthropic",
            "claude-haiku-4-5",
            ["sampling.top_k=3"],
            {"top_k": 3, "stop_sequences": [" to"]},
        ),
    ],
)
def test_an_endpoint_is_sent_the_models_own_settings(
    run, tmp_path, monkeypatch, provider, model, own, sent
):
    own = [f"model.e.{each}" for each in (*own, "sampling={temperature: 1, stop: ['\\n', ' to']}")]
    with Server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        arguments = [
            run[0],
            *run[3:],
            *served(server, provider, model),
            *own,
            "language=de",
            "max_items=1",
        ]
        done = command("run", *arguments)
    [call] = server.calls()

    assert done.returncode == 0, done.stderr
    assert {key: call.body[key] for key in sent} == sent
    [entry] = prepare(arguments).outputs.entries
    assert [output.text for output in entry.used.values()] == ["Reply"]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        (["model.m.sampling.top_k=5"], "decoding is greedy"),
        (["task.sampling.min_p=0.1"], "decoding is greedy"),
        (["model.m.sampling.topk=5"], "top_k"),
        (["model.m.prompt=Translate"], "model.m.prompt lacks {source}"),
        (["model.m.system=Own", "task.system=Shared"], "task.system has no effect"),
        (["model.m.shots=[{source: a, output: b, language: ja}]"], "none is in a language"),
        (["model.m.adapter=/no/such/folder"], "There is no folder"),
        (["vary=task.system"], "needs a sweep"),
        (["-m", "pack=1,2", "vary=pack"], "no setting of a model"),
        ([*SYSTEMS, "vary=task.system", "model.m.system=Own"], "reaches no model"),
        (
            [
                *served("http://127.0.0.1:9", "openai", "gpt-4.1"),
                "task.sampling.repetition_penalty=2",
            ],
            "its API takes no such setting",
        ),
        (
            [*served("http://127.0.0.1:9", "openai", "gpt-4.1"), "model.e.adapter=x"],
            "endpoint.model",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(run, given, says):
    with pytest.raises(QuorumError) as refusal:
        prepare([*(run[:1] if "models=[e]" in given else run[:3]), *run[3:], "max_items=1", *given])
    assert says in str(refusal.value)


def test_the_plan_counts_every_variant_of_every_adapter(run):
    sweep = ["-m", "model.e.adapter=a,b", "task.system=x,y", "vary=[model.e.adapter,task.system]"]
    given = [run[0], *run[3:], *served("http://127.0.0.1:9"), *sweep, "language=de", "max_items=2"]
    plan = json.loads(command("plan", "--json", *given).stdout)
    assert [row["calls"] for row in plan["providers"] if row["provider"] == "e"] == [[8, 8]]
