"""Documents, several references and metadata: read from tables, and kept with each run."""

import re
from pathlib import Path

import pytest

from quorum.compose import compose
from quorum.config.dataset import DATASETS
from quorum.core.errors import QuorumError
from quorum.datasets.load import load_dataset
from quorum.pipeline.prepare import prepare
from quorum.store import Store
from quorum.store.uses import used_items
from tests.support.data import load, write

PLAIN = "item_id,language,source,reference,system,output\n1,de,Cat,Katze,X,a\n1,de,Cat,Katze,Y,b"


def table(path, **columns):
    header, *rows = PLAIN.splitlines()
    lines = [",".join([header, *columns]), *(",".join([row, *columns.values()]) for row in rows)]
    return write(path / "t.csv", "\n".join(lines))


def started(tmp_path, run_id, **columns):
    """The item that a run works on, and the one that its report reads from the store."""
    store = Store.open(str(tmp_path / "store"), create=True).for_run(run_id)
    data = f"dataset.path={table(tmp_path, **columns)}"
    prepared = prepare([f"store={store.location}", f"run_id={run_id}", data, "judges=[chrf]"])
    store.save_plan(prepared.plan)
    store.write(prepared.outputs.intake())
    [[live]], [[stored]] = prepared.workload.items.values(), used_items(store).values()
    assert (live.doc_id, live.references) == (stored.doc_id, stored.references)
    return stored


def test_other_columns_describe_an_item_and_stay_out_of_its_key(tmp_path):
    columns = {"Domain": "news", "Doc ID": "d1", "refB": "Mieze", "Tone": "dry", "empty": " "}
    [item] = load(table(tmp_path, **columns)).items["german"]
    assert (item.doc_id, item.references) == ("d1", ["Katze", "Mieze"])
    assert item.metadata == {"domain": "news", "Tone": "dry"}
    assert item.key == load(table(tmp_path)).items["german"][0].key


def test_a_column_that_describes_outputs_is_no_metadata(tmp_path):
    rows = [
        {"source": "Cat", "refs": ["Katze", "", "Mieze"], "system": s, "output": s, "bleu": s}
        for s in "XY"
    ]
    dataset = load(write(tmp_path / "t.jsonl", rows), language="de")
    [item] = dataset.items["german"]
    assert (item.metadata, item.references) == ({}, ["Katze", "Mieze"])
    assert "are not kept: bleu." in dataset.notes[0]


def test_mqm_ratings_name_their_documents(recorded):
    items = load(recorded / "native/mqm/mqm_ted_ende.tsv").items["german"]
    assert {item.doc_id for item in items} == {"talk.1"}


def test_each_run_has_its_own_metadata_for_an_item_that_they_share(tmp_path):
    first = started(tmp_path, "first", domain="news", doc_id="d1")
    second = started(tmp_path, "second", domain="chat")
    assert first.key == second.key
    assert (first.metadata, first.doc_id) == ({"domain": "news"}, "d1")
    assert (second.metadata, second.doc_id) == ({"domain": "chat"}, None)


def test_a_resumed_run_takes_new_metadata_but_keeps_what_decides_its_results(tmp_path):
    started(tmp_path, "bare")
    item = started(tmp_path, "bare", domain="news", doc_id="d1", ref_2="Mieze")
    assert (item.metadata, item.doc_id, item.references) == ({"domain": "news"}, None, ["Katze"])
    started(tmp_path, "documents", doc_id="d1")
    with pytest.raises(QuorumError, match="german items differ"):
        started(tmp_path, "documents", doc_id="d2")


def test_another_packages_data_set_is_told_the_kind_of_task_by_name(monkeypatch):
    def read(loader):
        yield {"language": "english", "source": loader.kind}

    monkeypatch.setattr(DATASETS, "find", lambda name: read)
    [job] = compose(["task=instruction"])
    [item] = load_dataset(job.dataset, job.task).items["english"]
    assert item.source == "instruction"


def test_another_package_adds_the_data_set_of_the_manual(tmp_path, monkeypatch, new_packages):
    page = (Path(__file__).parents[2] / "docs/data.md").read_text(encoding="utf-8")
    write(tmp_path / "acme_tickets.py", re.search(r"```python\n(def read.*?)```", page, re.S)[1])
    write(tmp_path / "acme-1.dist-info/METADATA", "Name: acme\nVersion: 1")
    points = "[quorum.datasets]\ntickets = acme_tickets:read"
    write(tmp_path / "acme-1.dist-info/entry_points.txt", points)
    monkeypatch.syspath_prepend(tmp_path)
    [job] = compose(["dataset=tickets", "dataset.options.size=2"])
    items = load_dataset(job.dataset, job.task).items["german"]
    assert [(item.source, item.metadata["domain"]) for item in items] == [
        ("Ticket 0", "support"),
        ("Ticket 1", "support"),
    ]
