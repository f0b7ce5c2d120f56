"""Defaults lists, which Hydra expands, and what that leaves of Hydra's global state."""

import hydra
import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from quorum.compose import compose
from quorum.compose.overrides import parse, swept
from quorum.core.errors import QuorumError


def job_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    [job] = compose([f"experiment={folder / 'a.yaml'}"])
    return job


def test_included_files_are_taken_as_typed_in_any_folder(tmp_path):
    files = {
        "a.yaml": "defaults: [base, {override site: no}]",
        "base.yml": "defaults: [{site: on}, limits]\ntask: {system: '{a} costs $5'}",
        "site/on.yaml": "run_id: on",
        "site/no.yaml": "run_id: 007",
        "limits.yaml": "# Our limits.\n# @package stop\ncap: 77",
    }
    job = job_of(tmp_path / "é, x=$1", files)
    assert (job.run_id, job.task.system, job.stop.cap) == ("007", "{a} costs $5", 77)


def test_another_stop_rule_drops_what_an_included_file_set_for_its_own(tmp_path):
    files = {"a.yaml": "defaults: [base]\nstop: rank", "base.yaml": "stop: {rule: decide, cap: 7}"}
    assert job_of(tmp_path, files).stop == compose(["stop=rank"])[0].stop


def test_hydra_is_left_unused_after_an_error(tmp_path):
    with pytest.raises(QuorumError, match="Could not load 'absent'"):
        job_of(tmp_path, {"a.yaml": "defaults: [absent]"})
    assert not GlobalHydra.instance().is_initialized()
    assert not OmegaConf.has_resolver("now")


def test_a_notebooks_own_hydra_is_neither_read_nor_changed(tmp_path, monkeypatch):
    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    store.store("base", {"seed": 1})
    stored = store.list("")
    with hydra.initialize(None, job_name="theirs", version_base="1.2"):
        job = job_of(tmp_path, {"a.yaml": "defaults: [base]", "base.yaml": "seed: 2"})
        theirs = hydra.compose("base", return_hydra_config=True)
    for resolver in ("hydra", "now", "python_version"):
        OmegaConf.clear_resolver(resolver)
    assert (job.seed, theirs.seed, store.list("")) == (2, 1, stored)
    assert (theirs.hydra.job.name, theirs.hydra.runtime.version_base) == ("theirs", "1.2")


def test_each_job_says_which_keys_are_swept():
    jobs, _ = parse(["-m", "language=de,no", "pack=4", "run_id=007,1e3"], {})
    assert [swept(job) for job in jobs] == [
        {"language": language, "run_id": run_id}
        for language in ("de", "no")
        for run_id in ("007", "1e3")
    ]


def test_included_files_merge_in_order_under_any_spelling_or_package(tmp_path):
    files = {
        "a.yaml": "defaults: [/stop/rank, one, two, /stop/best, limits@stop]\nlanguage: it",
        "one.yaml": "language: de\nstop: {rule: decide, look: 7}\njudge: {local: {rpm: 1, tpm: 2}}",
        "two.yaml": "languages: fr\njudges: [local]\njudge: {local: {rpm: 3}}\nrun_id: ???",
        "limits.yaml": "cap: 77",
    }
    job = job_of(tmp_path, files)
    assert job.stop == compose(["stop=best", "stop.cap=77"])[0].stop
    assert (job.language, job.run_id) == (("italian",), "???")
    assert (job.judges["local"].rpm, job.judges["local"].tpm) == (3, 2)


def test_a_file_placed_under_a_judge_may_set_its_languages(tmp_path):
    files = {
        "a.yaml": "defaults: [limits@judge.local]\njudges: [local]",
        "limits.yaml": "languages: [de]",
    }
    job = job_of(tmp_path, files)
    assert (job.judges["local"].languages, job.language) == (("german",), None)


def test_a_file_placed_under_stop_keeps_its_settings_with_its_rule(tmp_path):
    files = {
        "a.yaml": "defaults: [base, mine@stop]",
        "base.yaml": "stop: rank",
        "mine.yaml": "cap: 77\nrule: decide",
    }
    assert job_of(tmp_path, files).stop == compose(["stop=decide", "stop.cap=77"])[0].stop


def test_a_file_included_twice_counts_at_its_later_place_for_every_key(tmp_path):
    files = {
        "a.yaml": "defaults: [one, two]",
        "base.yaml": "seed: 1\nlanguage: de",
        "one.yaml": "defaults: [base]\nseed: 2\nlanguage: fr",
        "two.yaml": "defaults: [base]",
    }
    job = job_of(tmp_path, files)
    assert (job.seed, job.language) == (1, ("german",))


def test_a_judges_file_may_start_from_anothers(tmp_path):
    (tmp_path / "judge").mkdir()
    (tmp_path / "judge/mine.yaml").write_text("defaults: [/judge/local]\nlanguages: [de]")
    [job] = compose([f"--config-dir={tmp_path}", "judges=[mine]"])
    assert (job.judges["mine"].provider, job.judges["mine"].languages) == ("local", ("german",))


def test_a_models_adapter_and_shots_start_from_the_manifests_folder(tmp_path):
    files = {
        "a.yaml": "models: [phi-4]\nmodel: {phi-4: {adapter: lora, shots: shots.csv}}",
        "lora/adapter_config.json": "{}",
        "shots.csv": "source,output\nHi,Hallo",
    }
    model = job_of(tmp_path, files).models["phi-4"]
    assert (model.adapter, model.shots[0].output) == (str(tmp_path / "lora"), "Hallo")


def test_a_columns_name_or_a_shots_text_is_no_path(tmp_path):
    text = (
        "dataset: {path: t.csv, columns: {source: src}}\nmodels: [phi-4]\n"
        "model: {phi-4: {shots: [{source: src, output: x}]}}"
    )
    job = job_of(tmp_path, {"a.yaml": text, "src/x.txt": ""})
    assert (job.dataset.columns.source, job.models["phi-4"].shots[0].source) == ("src", "src")
