"""Default models never generate in the place of outputs that were not understood."""

import re

import pytest

from quorum.compose import compose
from quorum.core.errors import QuorumError
from quorum.pipeline.workload import load_workload
from tests.support.data import write


def models(path, *settings):
    settings = [f"dataset.path={path}", "language=de", "judges=[]", *settings]
    workload = load_workload(compose(settings))
    return {name for stratum in workload.strata.values() for name in stratum.models}


def chat(reply):
    return [{"role": "user", "content": "Good night"}, {"role": "assistant", "content": reply}]


ROWS = {
    "languages": lambda text: {"en": "Good night", "de": text},
    "ids": lambda text: {"id": 1, "en": "Good night", "de": text},
    "target": lambda text: {"source": "Good night", "target": text},
    "nested": lambda text: {"translation": {"en": "Good night", "de": text}},
    "unknown name": lambda text: {"source": "Good night", "ours": text},
    "output's name": lambda text: {"source": "Good night, my dear friend", "pred": text[:4]},
    "chat": lambda text: {"messages": chat(text)},
}


@pytest.mark.parametrize("row", ROWS)
def test_the_refusal_names_the_setting_that_reads_the_outputs(tmp_path, row):
    for system, text in (("X", "Gute Nacht"), ("Y", "Schlaf gut")):
        write(tmp_path / f"{system}.jsonl", [ROWS[row](text)])
    with pytest.raises(QuorumError) as refusal:
        models(tmp_path)
    [setting] = re.findall(r"dataset.columns.output=\w+(?:\.\w+)?", str(refusal.value))
    assert models(tmp_path, setting) == {"X", "Y"}


def test_short_answers_show_by_being_right(tmp_path):
    text = "question,reference,X,Y\nWhat is 3 times 4?,12,12,12\nWhat is 5 times 5?,25,20,25\n"
    with pytest.raises(QuorumError, match=r"dataset.systems=\[X,Y\]"):
        models(write(tmp_path / "t.csv", text), "task=instruction")


def xliff(unit, text):
    return (
        f'<xliff srcLang="en" trgLang="de"><file><unit id="{unit}"><segment><source>Good night'
        f"</source><target>{text}</target></segment></unit></file></xliff>"
    )


FOLDERS = {
    "is no table": {"items.csv": "source\nGood night\n", "X.txt": "Gute Nacht\n"},
    "no file of these": {"sources/en-de.txt": "Hi\n", "system-outputs/X/en-de.txt": "Hallo\n"},
    "other unit ids": {"X.xlf": xliff("1", "Gute Nacht"), "Y.xlf": xliff("a", "Schlaf gut")},
    "Every request": {
        "requests.jsonl": [{"custom_id": "q", "params": {"messages": chat("")[:1]}}],
        "X.jsonl": [{"custom_id": "q", "result": {"type": "errored"}}],
    },
}


@pytest.mark.parametrize("cause", FOLDERS)
def test_files_that_were_not_read_stop_default_models_only(tmp_path, cause):
    for name, content in FOLDERS[cause].items():
        write(tmp_path / name, content)
    with pytest.raises(QuorumError, match=cause):
        models(tmp_path)
    assert "t5-small" in models(tmp_path, "models=[t5-small]")
    assert "t5-small" in models(tmp_path, "dataset.systems=[]")


def test_a_folder_of_outputs_without_a_file_is_refused(tmp_path):
    write(tmp_path / "out/X/hyp.txt", "Hallo\n")
    source = write(tmp_path / "test.en", "Hi\n")
    settings = [f"dataset.source={source}", f"dataset.outputs={tmp_path / 'out'}", "language=de"]
    with pytest.raises(QuorumError, match="holds no file"):
        load_workload(compose(settings))


def test_metadata_and_what_the_prompt_uses_are_no_outputs(tmp_path):
    row = {"source": "Good night, all", "level": "B1", "notes": "At the door", "hint": "Be kind"}
    assert "t5-small" in models(
        write(tmp_path / "t.jsonl", [row]), "task.prompt={source} {metadata.hint}"
    )
