import pytest

from quorum.compose import compose
from quorum.core.errors import QuorumError
from quorum.generation.requests import request_for
from quorum.pipeline.workload import load_workload
from tests.support.data import load, write


def varieties(dataset):
    return [item.variety for items in dataset.items.values() for item in items]


@pytest.mark.parametrize(
    ("cell", "variety"),
    [
        ("en-fr_CA", "French (Canada)"),
        ("es-419", "Spanish (Latin America)"),
        ("Brazilian Portuguese", "Portuguese (Brazil)"),
        ("German (Austria)", "German (Austria)"),
        ("sr_Latn_RS", "Serbian (Latin, Serbia)"),
        ("zh-TW", "Chinese (Traditional, Taiwan)"),
        ("ar_AR", "Arabic"),
        ("en-de", "German"),
    ],
)
def test_the_only_locale_of_a_file_is_named(tmp_path, cell, variety):
    rows = [{"language": cell, "source": "Bus", "system": s, "output": s} for s in "XY"]
    assert varieties(load(write(tmp_path / "t.jsonl", rows))) == [variety]


TMX = (
    '<tmx><header srclang="en"/><body><tu><tuv lang="en"><seg>Bus</seg></tuv>'
    '<tuv lang="pt-BR"><seg>Ônibus</seg></tuv><tuv lang="pt-PT"><seg>Autocarro</seg></tuv>'
    "</tu></body></tmx>"
)
FILES = {
    "long.csv": "locale,id,source,reference\npt-BR,1,Bus,Ônibus\npt_PT,1,Bus,Autocarro\n",
    "column.csv": "en,pt-PT\nBus,Autocarro\n",
    "columns.csv": "en,de,pt-PT\nBus,Omnibus,Autocarro\n",
    "plain.csv": "source,reference\nBus,Autocarro\n",
    "memory.tmx": TMX,
}


@pytest.mark.parametrize("name", FILES)
def test_a_locale_in_the_settings_takes_effect(tmp_path, name):
    path = write(tmp_path / name, FILES[name])
    [[item]] = load_workload(compose([f"dataset.path={path}", "language=pt-PT"])).items.values()
    assert (item.variety, item.reference) == ("Portuguese (Portugal)", "Autocarro")


@pytest.mark.parametrize("name", ["column.csv", "columns.csv", "memory.tmx"])
def test_a_locale_that_the_data_lacks_is_refused(tmp_path, name):
    with pytest.raises(QuorumError, match="asks for pt-AO, but the Portuguese data is in pt-"):
        load(write(tmp_path / name, FILES[name]), language="pt-AO")


def test_rows_without_ids_keep_their_own_locales(tmp_path):
    path = write(tmp_path / "t.csv", "locale,source\nde-AT,January\nde-CH,Bicycle\n")
    assert varieties(load(path)) == ["German (Austria)", "German (Switzerland)"]


def test_t5_keeps_the_prefix_that_it_was_trained_on(tmp_path):
    path = write(tmp_path / "t.csv", "en,de-DE\nBus,Bus\n")
    [job] = compose([f"dataset.path={path}"])
    [[item]] = load_workload([job]).items.values()
    request = request_for(job.models["t5-small"], job.task, item, 0, 0)
    assert (item.variety, request.turns) == (
        "German (Germany)",
        ("translate English to German: Bus",),
    )
