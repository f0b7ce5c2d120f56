"""Hydra's features: references, defaults lists, config folders, --cfg, and the Python API."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from quorum.cli.app import main
from quorum.compose import as_yaml, compose, load_judge
from quorum.core.errors import QuorumError
from quorum.pipeline.prepare import prepare
from tests.support.commands import write_outputs


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)

    return write


def test_an_override_refers_to_other_keys_in_each_job(monkeypatch):
    monkeypatch.setenv("WHERE", "/data")
    path = "dataset.path=${oc.env:WHERE}/${language}-${stop}-${stop.look}-${nope}-\\${seed}.csv"
    assert [job.dataset.path for job in compose(["-m", path, "language=de,fr"])] == [
        f"/data/{code}-precision-20-${{nope}}-${{seed}}.csv" for code in ("de", "fr")
    ]


def test_a_manifests_references_resolve_after_overrides(write):
    write("m/2.csv", "")
    write("m/a.yaml", "seed: 1\ndataset: {path: '${seed}.csv'}\nstore: ${oc.env:NOT_SET}")
    [job] = compose(["experiment=m/a.yaml", "seed=2", "store=s"])
    assert job.dataset.path == "m/2.csv"


def test_a_defaults_list_includes_other_files(write, caplog):
    write("m/common/base.yaml", "budget_usd: 5\nrun_id: 007\nlanguages: [de]\ndataset: a.csv")
    write("m/common/a.csv", "")
    write("m/late.yaml", "seed: 9")
    entries = (
        "common/base, {optional site: none}, {override /stop: decide}, _self_, late, "
        "{/judge@judge.second: openai}, {override hydra/launcher: joblib}"
    )
    write("m/a.yaml", f"defaults: [{entries}]\nlanguage: fr\nseed: 1\njudges: [second]")
    [job] = compose(["experiment=m/a.yaml"])
    assert (job.budget_usd, job.run_id, job.language, job.seed) == (5, "007", ("french",), 9)
    assert (job.stop.rule, job.dataset.path) == ("decide", "m/common/a.csv")
    assert job.judges["second"].provider == "openai"
    assert "hydra/launcher has no effect" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: [absent]", "a.yaml: Could not load 'absent'"),
        ("defaults: [{site: absent}]", "Could not find 'site/absent'"),
        ("defaults: [a]", "includes itself"),
        ("experiment: a.yaml", "extends itself"),
        ("run_id: ${nope}", "run_id: Interpolation key 'nope' not found"),
    ],
)
def test_a_broken_manifest_is_refused(write, text, message):
    write("a.yaml", text)
    with pytest.raises(QuorumError, match=message):
        compose(["experiment=a.yaml"])


@pytest.mark.parametrize("flag", [["--config-dir", "c"], ["hydra.searchpath=[file://c]"]])
def test_a_config_folder_adds_files_and_groups(write, flag):
    write("c/experiment/nightly.yaml", "# @package _global_\nsite: big\npack: 2\nseed: 1")
    write("c/site/big.yaml", "max_items: 9")
    write("c/site/small.yaml", "pack: 3\nseed: 2\nstop: long")
    write("c/stop/long.yaml", "rule: rank\nlook: 10")
    write("c/judge/strict.yaml", "provider: local\nrpm: 7")
    write("c/dataset/ours.yaml", "path: ours.csv")
    write("c/rubric/short.yaml", "brevity: It is short.")
    picks = ["experiment=nightly", "judges=[strict]", "dataset=ours", "task.rubric=short"]
    [job] = compose([*flag, *picks, "seed=5", "site=small"])
    assert (job.pack, job.seed, job.max_items, job.dataset.name) == (3, 5, None, "file")
    assert (job.stop.rule, job.stop.look, job.stop.cap) == ("rank", 10, 1000)
    assert (job.judges["strict"].rpm, job.judges["strict"].timeout) == (7, 600)
    assert list(job.task.rubric.dimensions) == ["brevity"]
    assert compose([*flag, *picks])[0].max_items == 9


def test_hydras_own_settings_are_honoured_or_reported(caplog):
    assert len(compose(["hydra.mode=MULTIRUN", "seed=1,2", "hydra.run.dir=."])) == 2
    assert [message.partition(":")[0] for message in caplog.messages] == [
        "hydra.run.dir has no effect"
    ]


def test_task_keys_are_overridden(write):
    write("r.yaml", "a: A\nb: B")
    edits = ["task.rubric=r.yaml", "task.rubric.dimensions={b: null, c: C}"]
    [job] = compose([*edits, "task.sampling.top_p=0.5", "task.prompt={source} in {language}"])
    assert job.task.rubric.dimensions == {"a": "A", "c": "C"}
    assert (job.task.sampling.top_p, job.task.prompt) == (0.5, "{source} in {language}")
    jobs = compose(["task.sampling.top_p=0.5", "task=[instruction,dialogue]"])
    assert [job.task.sampling.max_tokens for job in jobs] == [2048, 512]


def test_nested_engine_options_keep_their_types():
    options = ["model.phi-4.options={a: {b: [1, false, '2', x]}}", "model.phi-4.options.c.d=1e-5"]
    [job] = compose(["models=phi-4", *options])
    assert job.models["phi-4"].options == {"a": {"b": [1, False, "2", "x"]}, "c": {"d": 1e-5}}


def test_a_sweep_labels_its_jobs_as_typed():
    jobs = compose(["-m", "dataset.path=[a, b],'c,d'", "stop.margin=range(0.1,0.15,0.1)"])
    assert [job.variant for job in jobs] == ["dataset.path=[a, b]", "dataset.path='c,d'"]


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["anchor=null", "task.rubric={a: b}", "run_id=${x}", "stop.alpha=0.00001"],
        ["experiment=eu26", "task=dialogue", "stop.strata=[{language: de, rule: all}]"],
    ],
)
def test_printed_settings_are_a_manifest_for_the_same_job(write, overrides):
    [job] = compose(overrides)
    write("job.yaml", as_yaml(job))
    assert compose(["experiment=job.yaml"]) == [job]


@pytest.mark.parametrize(
    ("flag", "shown"), [("--cfg=job", "\nseed: 4\n"), ("--help", "stop: all, best, decide")]
)
def test_the_command_shows_settings_and_groups(capsys, flag, shown):
    with pytest.raises(SystemExit, match="0"):
        main(["run", "seed=4", flag])
    assert shown in capsys.readouterr().out


def test_python_values_arrive_whole_and_resume_from_the_shell(tmp_path):
    write_outputs(path := tmp_path / 'it\'s "a", b.csv', 3, systems=("gpt-4.1", "null"))
    settings = {
        "dataset": {"path": [path], "systems": ("gpt-4.1", "null")},
        "store": tmp_path / "store",
        "stop.cap": None,
        "task": {"rubric": {"a.b": "x: [y]"}},
        "run_id": "r",
    }
    command = prepare(["-m", "seed=1,2"], settings).plan.command
    assert compose(shlex.split(command)[2:]) == compose(["-m", "seed=1,2"], settings)
    unquotable = settings | {"task": {"rubric": {"d": "'a', \"b\", c"}}}
    assert prepare([], unquotable).plan.command == "quorum.run(..., run_id='r')"
    with pytest.raises(QuorumError, match="not a Series"):
        compose([], {"dataset": pd.Series([1, 2])})


def test_a_provider_needs_no_file():
    judge = load_judge("mine", ["judge.mine.provider=acme"])
    assert (judge.provider, judge.model) == ("acme", "acme")


def test_a_lone_judge_reports_the_settings_that_it_ignores(caplog):
    load_judge("local", ["judge.local.rpm=3", "pack=2", "stop.cap=3", "judge.openai.rpm=3"])
    assert [message.split()[0] for message in caplog.messages] == ["stop.cap", "judge.openai.rpm"]
