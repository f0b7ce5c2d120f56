import re

import pytest

from quorum.core.errors import QuorumError
from quorum.pipeline.forecast import forecast
from quorum.pipeline.prepare import prepare
from tests.support.commands import quorum, write_outputs
from tests.support.server import KEYS, Inject, by_score


@pytest.fixture
def data(tmp_path):
    return write_outputs(tmp_path / "outputs.csv")


def planned(tmp_path, *arguments):
    return forecast(prepare([f"store={tmp_path / 'store'}", "run_id=run", *arguments])).total


def test_a_run_is_paid_for_once_as_planned(tmp_path, data, server, evaluate):
    short = [*data, "judges=[openai]", "stop.cap=40", "stages=[pairwise]"]
    before = planned(tmp_path, *short)
    assert not (tmp_path / "store").exists()
    first = evaluate(*short)
    assert before.least.calls <= len(server.calls()) == before.most.calls == 4

    assert planned(tmp_path, *short).most.calls == 0
    assert evaluate(*short) == first
    assert len(server.calls()) == 4

    # More stages and a higher cap continue it: a third look, and three packs of each system.
    longer = evaluate(*data, "judges=[openai]", "stop.cap=60")
    assert len(server.calls()) == 4 + 2 + 6
    assert longer["comparisons"][0]["n_sampled"] == 60

    for change, cause in {
        "stop.half_width=0.1": "stop.half_width was 0.08",
        "seed=1": "seed was 0",
        "pack=5": "judge.openai.pack was 20",
        "judge.openai.model=gpt-6-luna": "judge.openai.model was gpt-6.1-terra",
        "judges=[openai,chrf]": "judges was",
        "stop=decide": "stop.rule was precision",
        "stop.cap=20": "can only rise",
        "models=[ours]": "models was",
        "anchor=ours": "anchor was null",
    }.items():
        with pytest.raises(QuorumError, match=cause):
            evaluate(*data, "judges=[openai]", "stop.cap=60", change)

    table = tmp_path / "outputs.csv"
    table.write_text(table.read_text().replace("Satz 7 1", "Edited"))
    with pytest.raises(QuorumError, match="outputs of theirs differ"):
        evaluate(*data, "judges=[openai]", "stop.cap=60")

    # Another run pays only for the edited output: two orders and a score.
    evaluate(*data, "judges=[openai]", "stop.cap=60", run_id="edited")
    assert [len(call.items) for call in server.calls()[12:]] == [1, 1, 1]

    stored = b"".join(p.read_bytes() for p in (tmp_path / "store").rglob("*") if p.is_file())
    assert KEYS["openai"].encode() not in stored


def test_a_provider_out_of_quota_stops_alone_and_resumes(data, server, evaluate):
    arguments = [*data, "judges=[anthropic,openai]", "pack=2"]
    server.faults = [Inject("no_credit", provider="anthropic")]
    broken = evaluate(*arguments)
    statuses = {row["provider"]: row["status"] for row in broken["comparisons"]}
    assert statuses == {"anthropic": "incomplete", "openai": "inconclusive_at_cap"}
    assert len(server.calls("anthropic")) <= 3
    assert not broken["complete"]
    assert broken["resume"].endswith("run_id=run")

    # Running another stage neither finishes it, nor hides what is left to do.
    still_broken = evaluate(*arguments, "stages=[generate]")
    assert not still_broken["complete"]
    assert "stages=[generate,pointwise,pairwise]" in still_broken["resume"]

    server.faults, paid = [], len(server.calls("openai"))
    mended = evaluate(*arguments)
    assert mended["complete"]
    assert len({(row["n_wins"], row["n_losses"]) for row in mended["comparisons"]}) == 1
    assert len(server.calls("openai")) == paid


@pytest.mark.parametrize("rule", ["stop=all", "stop.skip_second_on_tie=true"])
def test_a_short_budget_goes_evenly_to_comparisons_and_holds(
    tmp_path, server, evaluate, caplog, rule
):
    languages = ("czech", "danish", "dutch", "french", "german", "greek")
    data = [*write_outputs(tmp_path / "outputs.csv", 20, languages), "judges=[openai,local]", rule]
    data += [f"judge.local.base_url={server.base_url('local')}"]
    data += [f"judge.{name}.price={{input:100,output:0}}" for name in ("openai", "local")]
    server.latency = {"local": 0.05}

    def billed():
        return sum(call.input_tokens for call in server.calls()) * 100 / 1e6

    report = evaluate(*data, "budget_usd=1.5")
    assert "The budget of $1.50 will not cover this run" in caplog.text
    assert 1.1 < billed() <= 1.5
    sampled = [row["n_sampled"] for row in report["comparisons"]]
    assert len(sampled) == 12 and 3 <= min(sampled) <= max(sampled) <= min(sampled) + 2
    assert all("output" not in call.items[0] for call in server.calls())

    assert not evaluate(*data)["complete"]
    assert billed() <= 1.5
    (raised,) = re.findall(r"budget_usd=\S+", report["resume"])
    assert evaluate(*data, raised)["complete"]


def test_batches_take_one_round_per_look(data, server, evaluate):
    report = evaluate(*data, "judges=[gemini]", "judge.gemini.batch=true", "stop.cap=40")
    assert report["complete"]
    assert report["comparisons"][0]["n_sampled"] == 40
    assert server.counters["gemini"]["requests"] == 0
    assert server.counters["gemini"]["batch_creates"] == 2


@pytest.mark.parametrize("pack", [15, 50])
def test_the_plan_counts_the_calls_that_are_made(tmp_path, data, server, evaluate, pack):
    table = tmp_path / "outputs.csv"
    table.write_text(re.sub(r"Satz (\d*[05]) \d x*", r"Same \1", table.read_text()))
    arguments = [*data, "judges=[openai]", "stop=all", f"pack={pack}"]
    plan = planned(tmp_path, *arguments)
    evaluate(*arguments)
    assert plan.least.calls == plan.most.calls == len(server.calls())


@pytest.mark.slow
def test_a_raised_cap_pays_for_its_second_chance_and_tuned_caps_apply(tmp_path, server, evaluate):
    server.policy = by_score(
        lambda source, text: (int(source.split()[1]) + int(text.split()[2])) % 2
    )
    data = [*write_outputs(tmp_path / "outputs.csv", 400), "judges=[openai]", "stages=[pairwise]"]
    evaluate(*data, "stop=decide", "stop.cap=40")
    [raised] = evaluate(*data, "stop=decide", "stop.cap=80")["comparisons"]
    [planned_so] = evaluate(*data, "stop=decide", "stop.cap=80", run_id="once")["comparisons"]
    assert raised["n_sampled"] == planned_so["n_sampled"] == 80
    assert raised["ci_low"] < planned_so["ci_low"]

    caps = tmp_path / "caps.yaml"
    tuned = quorum("tune", "--store", tmp_path / "store", "--run-id", "once", "--out", caps)
    assert tuned.returncode == 0
    [row] = evaluate(*data, "stop.cap=20", f"stop.strata={caps}", run_id="tuned")["comparisons"]
    assert row["status"] == "resolved"
