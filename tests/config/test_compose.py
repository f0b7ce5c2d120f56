import pytest
from hypothesis import given
from hypothesis import strategies as st

from quorum.compose import compose, load_judge
from quorum.compose.overrides import parse
from quorum.core.errors import QuorumError
from quorum.core.resources import shipped
from quorum.pipeline.workload import load_workload
from tests.support.commands import write_outputs


@pytest.mark.parametrize(
    "path",
    ["données.csv", "/a/step=1000/x.csv", "my file (2).csv", "a,b.csv", "${x}.csv", "it's.csv"],
)
def test_paths_are_taken_as_typed(path):
    [job] = compose([f"dataset.path={path}"])
    assert (job.dataset.name, job.dataset.path) == ("file", path)


def test_ids_and_uris_are_taken_as_typed():
    store = "s3://bucket/p?endpoint_override=127.0.0.1:9000&scheme=http"
    [job] = compose(["run_id=2026_12_25", f"store={store}", "models=[/ckpt/step=1000, 007]"])
    assert (job.run_id, job.store) == ("2026_12_25", store)
    assert job.model_names == ("/ckpt/step=1000", "007")


@given(st.text(st.characters(codec="utf-8")))
def test_any_text_is_a_value_or_a_clear_error(text):
    assert parse([f"run_id='{text}'"], {})[0][0][0].value == text
    try:
        [[override]], _ = parse([f"models={text}"], {})
    except QuorumError:
        return
    assert override.key == "models"


@pytest.mark.parametrize("typed", ["[German,fr]", "DE,fra_Latn", "['deu', \"french\"]"])
def test_languages_by_any_name(typed):
    assert compose([f"language={typed}"])[0].language == ("german", "french")


@pytest.mark.parametrize("experiment", shipped("experiment"))
def test_shipped_experiments_name_shipped_models(experiment):
    [job] = compose([f"experiment={experiment}"])
    assert {*(job.model_names or ()), *job.anchors} <= job.models.keys()
    assert len(job.models) >= 2


def test_a_judge_of_ones_own_starts_from_its_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_JUDGE_MODEL", "from-env")
    judge = load_judge("second", ["+judge.second.provider=openai", "judge.second.rpm=30", "pack=4"])
    assert (judge.name, judge.model, judge.rpm, judge.pack) == ("second", "from-env", 30, 4)


def test_a_manifest_lists_tasks_and_stop_settings_per_stratum(tmp_path):
    write_outputs(tmp_path / "outputs.csv", 300, ("german", "french"))
    (tmp_path / "mine.yaml").write_text(
        "languages: [de, fr]\n"
        "judges: [openai]\n"
        "tasks:\n"
        "  - {task: translation, dataset: {path: outputs.csv}, anchor: theirs}\n"
        "  - {task: instruction, models: [smollm2-135m, smollm2-360m], samples: 2}\n"
        "stop: {cap: 40, strata: [{task: translation, language: fr, cap: 220}]}\n"
    )
    workload = load_workload(
        compose([f"experiment={tmp_path / 'mine.yaml'}", "stop.half_width=0.05"])
    )
    assert {key: (s.stop.cap, s.stop.half_width) for key, s in workload.strata.items()} == {
        ("translation", "german"): (40, 0.05),
        ("translation", "french"): (220, 0.05),
        ("instruction", "german"): (40, 0.05),
        ("instruction", "french"): (40, 0.05),
    }
    assert workload.strata["translation", "french"].pairs == (("ours", "theirs"),)
    assert [len(workload.items["translation", name]) for name in ("german", "french")] == [100, 220]


def test_a_sweep_is_planned_as_a_whole(tmp_path):
    data = write_outputs(tmp_path / "outputs.csv", 9, ("german", "french"), ("a", "b", "c"))
    sweep = ["-m", *data, "language=de,fr,it", "models=a,b", "anchor=c", "seed=range(0,2)"]
    workload = load_workload(compose(sweep))
    assert {key: stratum.pairs for key, stratum in workload.strata.items()} == {
        (f"translation[seed={seed}]", language): (("a", "c"), ("b", "c"))
        for seed in (0, 1)
        for language in ("german", "french")
    }
    assert {language for _, language in workload.unloaded} == {"italian"}


@pytest.mark.parametrize(
    ("overrides", "pairs"),
    [
        ([], {"ab", "ac", "bc"}),
        (["anchor=a"], {"ba", "ca"}),
        (["anchor=[a,b]"], {"ca", "cb"}),
        (["anchor=a", "pairs=all"], {"ba", "ca", "bc"}),
        (["anchor=a", "stop=rank"], {"ba", "ca", "bc"}),
        (["models=[c]", "anchor=a"], {"ca"}),
    ],
)
def test_which_pairs_are_compared(tmp_path, overrides, pairs):
    data = write_outputs(tmp_path / "outputs.csv", 3, systems="abc")
    [stratum] = load_workload(compose([*data, *overrides])).strata.values()
    assert {model + anchor for model, anchor in stratum.pairs} == pairs


def manifest(folder, text):
    (folder / "mine.yaml").write_text(text)
    return f"experiment={folder / 'mine.yaml'}"


def test_picking_one_of_a_manifests_tasks_keeps_its_settings(tmp_path):
    text = (
        "tasks: [{task: translation, dataset: flores}, {task: instruction, dataset: arenahard_eu}]"
    )
    [job] = compose([manifest(tmp_path, text), "task=instruction"])
    assert (job.task.name, job.dataset.name) == ("instruction", "arenahard_eu")


def test_a_task_listed_twice_with_other_settings_is_refused(tmp_path):
    text = "tasks: [{task: translation}, {task: translation, seed: 5}]"
    with pytest.raises(QuorumError, match="listed twice, with another seed"):
        load_workload(compose([manifest(tmp_path, text)]))


def test_paths_start_from_the_manifest_and_variables_are_filled_in(tmp_path, monkeypatch):
    monkeypatch.setenv("WHERE", "/somewhere")
    (tmp_path / "ckpt/one").mkdir(parents=True)
    (tmp_path / "a.csv").touch()
    text = "models: [ckpt/one]\ndataset: {path: '*.csv'}\nstore: ${oc.env:WHERE}/store"
    [job] = compose([manifest(tmp_path, text)])
    assert job.model_names == (str(tmp_path / "ckpt/one"),)
    assert (job.dataset.path, job.store) == (str(tmp_path / "*.csv"), "/somewhere/store")


def test_without_its_anchor_an_experiment_compares_all_of_its_models():
    [job] = compose(["experiment=flores", "anchor=null", "dataset.path=x.csv", "budget_usd=none"])
    assert (job.model_names, job.anchors) == (("eurollm-22b", "gemma-4"), ())
    assert (job.dataset.name, job.budget_usd) == ("file", None)


def test_an_empty_variable_leaves_the_default_judge_model(monkeypatch):
    default = load_judge("gemini").model
    monkeypatch.setenv("GEMINI_JUDGE_MODEL", "")
    assert load_judge("gemini").model == default


def test_a_stratums_rule_brings_its_own_defaults_and_a_typo_is_refused():
    workload = load_workload(compose(["stop.strata=[{language: [de], rule: all}]"]))
    assert [stratum.stop.cap for stratum in workload.strata.values()] == [None, 150]
    with pytest.raises(QuorumError, match="Did you mean 'translation'"):
        compose(["stop.strata=[{task: translaton, cap: 9}]"])


def test_a_language_without_the_anchor_is_left_out_not_judged_in_all_pairs(tmp_path):
    write_outputs(tmp_path / "de.csv", 3, ["german"], "abc")
    write_outputs(tmp_path / "fr.csv", 3, ["french"], "bc")
    arguments = [f"dataset.path={tmp_path}/*.csv", "anchor=a"]
    workload = load_workload(compose(arguments))
    assert list(workload.strata) == [("translation", "german")]
    assert "no french outputs of a" in workload.notes[-1]
    assert list(load_workload(compose([*arguments, "language=de,fr"])).unloaded) == [
        ("translation", "french")
    ]
