"""Files that can be read, but not rightly by their column names alone."""

import csv

import pytest

from quorum.config.dataset import DatasetConfig
from quorum.config.task_files import load_task
from quorum.core.errors import QuorumError
from quorum.datasets.load import load_dataset
from quorum.pipeline import legacy
from tests.support.data import load, outputs, write


def saved(path, rows, separator=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


@pytest.mark.parametrize("separator", "\t,;")
def test_a_quotation_over_several_rows_is_refused_by_its_line(tmp_path, separator):
    text = 'id|source|output\n1|Rain.|Regen.\n2|"Sit down.|Setz dich.\n3|Eat.|Iss.\n4|Go."|Geh.\n'
    path = write(tmp_path / "t.tsv", text.replace("|", separator))
    with pytest.raises(QuorumError, match="line 3: a quotation mark opens here"):
        load(path, language="de")


def test_a_quotation_over_two_cells_is_refused(tmp_path):
    path = write(tmp_path / "t.tsv", 'source\toutput\treference\n"Sit.\tSitz."\tSetz dich.\n')
    with pytest.raises(QuorumError, match="line 2: a quotation mark opens here"):
        load(path, language="de")


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("text", ["Dear Ann\nYes, gladly", "if x:\n\treturn 1", "One\n\nTwo"])
def test_a_cell_may_still_have_several_lines(tmp_path, separator, text):
    path = saved(tmp_path / "t.csv", [["id", "source"], [1, text]], separator)
    assert [item.source for item in load(path, language="de").items["german"]] == [text]


@pytest.mark.parametrize("origin", ["Common Crawl", "https://example.org/{}"])
def test_a_source_column_that_names_origins_is_refused(tmp_path, origin):
    rows = [[n, m, origin.format(n), f"Antwort {n}"] for m in "XY" for n in range(5)]
    path = saved(tmp_path / "t.csv", [["id", "model", "source", "response"], *rows])
    with pytest.raises(QuorumError, match="where each row came from"):
        load(path, "instruction", "de")
    assert len(load(path, "instruction", "de", columns={"source": "source"}).items["german"]) == 5


def test_a_prompt_may_be_asked_many_times(tmp_path):
    rows = [{"id": n, "source": "Tell a joke.", "output": f"Joke {n}"} for n in range(6)]
    assert len(load(write(tmp_path / "t.jsonl", rows), "instruction").items["english"]) == 6


@pytest.mark.parametrize(
    ("headings", "cell"),
    [
        (["[a] {{q}}", "[b] {{q}}"], "[FAIL] It is Rome, I think."),
        (["a", "b"], "[PASS] (0.75)\n\nIt is Rome.\n\nPass Reason: names the city"),
    ],
)
def test_a_graders_verdict_in_an_output_is_refused(tmp_path, headings, cell):
    path = saved(tmp_path / "t.csv", [["question", *headings], ["Which city?", cell, cell]])
    with pytest.raises(QuorumError, match=r"line 2: .* grader's verdict"):
        load(path, "instruction")


def test_a_model_may_itself_answer_with_a_verdict(tmp_path):
    path = write(tmp_path / "X.jsonl", [{"prompt": "Grade it.", "output": "[PASS] Good work."}])
    assert outputs(load(path, "instruction"), "english") == {
        "Grade it.": {"X": "[PASS] Good work."}
    }


def xliff(target, language="de"):
    return (
        f'<xliff xmlns:mq="MQXliff"><file source-language="en" target-language="{language}"><body>'
        f'<trans-unit id="1"><source>A red door</source><target>{target}</target></trans-unit>'
        "</body></file></xliff>"
    )


@pytest.mark.parametrize(
    "mark",
    ['mtype="x-sdl-deleted"', 'mtype="x-sdl-feedback-deleted"', 'mtype="x-mq-tc" mq:tctype="del"'],
)
def test_tracked_deletions_are_no_text(tmp_path, mark):
    target = f'Eine <mrk {mark}><g id="1">blaue</g></mrk><mrk mtype="x-sdl-added">rote</mrk> Tür'
    [item] = load(write(tmp_path / "t.sdlxliff", xliff(target))).items["german"]
    assert item.reference == "Eine rote Tür"


def test_a_file_that_is_not_to_be_translated_is_left_out_but_for_units_that_are(tmp_path):
    def unit(name, more=""):
        return f'<unit id="{name}" {more}><segment><source>{name}</source></segment></unit>'

    units = unit("code") + unit("title", 'translate="yes"')
    text = f'<xliff srcLang="en" trgLang="de"><file translate="no">{units}</file></xliff>'
    dataset = load(write(tmp_path / "t.xlf", text))
    assert [item.source for item in dataset.items["german"]] == ["title"]
    assert any('translate="no" are left out: 1' in note for note in dataset.notes)


def test_a_failed_call_is_no_empty_answer(tmp_path):
    rows = [
        {"source": source, "model": model, "output": "Ja", "error": None}
        for source in ("Yes", "Sure", "Fine")
        for model in "XY"
    ]
    rows[0] |= {"output": None, "error": "429 Too Many Requests"}
    rows[2] |= {"output": ""}
    assert outputs(load(write(tmp_path / "t.jsonl", rows), language="de")) == {
        "Sure": {"X": "", "Y": "Ja"},
        "Fine": {"X": "Ja", "Y": "Ja"},
    }
    with pytest.raises(QuorumError, match="every row of X has an error"):
        load(write(tmp_path / "t.jsonl", rows[:2]), language="de")


def test_a_column_that_the_prompt_uses_is_no_system(tmp_path):
    row = {"question": "Who won?", "passage": "Ann won it.", "X": "It was Ann.", "Y": "It was Bo."}
    config = DatasetConfig(name="file", path=str(write(tmp_path / "t.jsonl", [row])))
    task = load_task("instruction").model_copy(update={"prompt": "{metadata.passage} {source}"})
    assert list(load_dataset(config, task).outputs) == ["X", "Y"]


def test_a_run_that_an_earlier_release_started_finds_its_items_again(tmp_path):
    write(tmp_path / "t.tsv", 'lp\tsource\nen-de_AT\t"Sit.\nen-de_AT\tGo."\n')
    write(tmp_path / "t.xlf", xliff('Une <mrk mtype="x-sdl-deleted">la </mrk>porte', "fr-CA"))
    config = DatasetConfig(name="file", path=str(tmp_path))
    dataset = legacy.load_dataset(config, load_task("translation"), (), None, 0)
    assert [(i.variety, i.source, i.reference) for [i] in dataset.items.values()] == [
        ("French", "A red door", "Une la porte"),
        ("German", "Sit.\nen-de_AT\tGo.", None),
    ]
    assert any("a new run would refuse" in note for note in dataset.notes)


@pytest.mark.parametrize("nothing", [[], {}, 0.0, "no"])
def test_an_empty_output_stays_where_the_error_column_holds_no_error(tmp_path, nothing):
    rows = [
        {"id": 1, "source": "Sure", "system": system, "output": output, "error": nothing}
        for system, output in (("X", ""), ("Y", "Ja"))
    ]
    dataset = load(write(tmp_path / "t.jsonl", rows), language="de")
    assert outputs(dataset) == {"Sure": {"X": "", "Y": "Ja"}}


def test_a_run_that_an_earlier_release_started_keeps_its_replies_around_a_tool(tmp_path):
    said = [("assistant", "I will look."), ("tool", "21"), ("assistant", "It is warm.")]
    row = {
        "id": 1,
        "turns": ["How warm is it?", "Well?"],
        "system": "X",
        "output": [{"role": role, "content": text} for role, text in said],
    }
    rows = [row, row | {"system": "Y"}]
    config = DatasetConfig(name="file", path=str(write(tmp_path / "t.jsonl", rows)))
    dataset = legacy.load_dataset(config, load_task("dialogue"), (), None, 0)
    assert list(dataset.replies["X"].values()) == [("I will look.", "It is warm.")]


def test_a_run_that_an_earlier_release_started_keeps_its_rows_with_errors(tmp_path):
    row = {"id": 1, "source": "Sure", "output": "", "Error": "429"}
    rows = [row | {"system": "X"}, row | {"system": "Y", "output": "Ja"}]
    config = DatasetConfig(name="file", path=str(write(tmp_path / "t.jsonl", rows)))
    dataset = legacy.load_dataset(config, load_task("translation"), ["de-AT"], None, 0)
    assert outputs(dataset) == {"Sure": {"X": "", "Y": "Ja"}}
    [item] = dataset.items["german"]
    assert (item.variety, item.metadata) == ("German", {"Error": "429"})


def test_a_run_that_an_earlier_release_started_keeps_lm_evals_chat_as_printed(tmp_path):
    chat = [{"role": "user", "content": "Who won?"}]
    row = {"doc_id": 0, "doc": {}, "arguments": [[chat, {}]], "filtered_resps": ["Ann"]}
    config = DatasetConfig(name="file", path=str(write(tmp_path / "t.jsonl", [row])))
    settings = config, load_task("instruction"), (), None, 0
    assert load_dataset(*settings).items["english"][0].source == "Who won?"
    assert legacy.load_dataset(*settings).items["english"][0].source == str(chat)


def test_items_without_ids_are_numbered_in_the_order_of_the_file(tmp_path):
    rows = [
        {"language": code, "source": text}
        for code, text in zip(["de", "fr", "de"], "ABC", strict=True)
    ]
    dataset = load(write(tmp_path / "t.jsonl", rows))
    assert [item.item_id for item in dataset.items["german"]] == ["1", "3"]
