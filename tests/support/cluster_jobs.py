"""What the tests of submitted jobs share: their models and data, and the manual's query."""

import json
import re

import duckdb
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow import fs

from tests.support.commands import ROOT


def scripted_run(folder, items, languages=("german",), models=("ours", "theirs"), **settings):
    """Overrides for scripted models whose outputs all differ, here and from other tests'."""
    rows = [
        {"item_id": n, "language": language, "source": f"Line {n} of {folder.name} in {language}"}
        for language in languages
        for n in range(items)
    ]
    (folder / "items.json").write_text(json.dumps(rows))
    for name in models:
        model = {"engine": "tests.support.engines:Scripted", "cpus": 1, "batch_size": 4}
        model["prompts"] = {"translation": f"{{source}}, by {name}"}
        (folder / f"{name}.yaml").write_text(json.dumps(model | settings))
    files = ",".join(str(folder / f"{name}.yaml") for name in models)
    return [f"dataset.path={folder}/items.json", f"models=[{files}]", "run_id=run"]


def queried_outputs(uri):
    """The rows of the query in docs/store.md: key, model, text and finish reason."""
    query = _block("store.md", "sql")
    filesystem, root = fs.FileSystem.from_uri(uri)
    # DuckDB's own S3 extension would have to be downloaded.
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register_filesystem(_Bucket(filesystem))
        return database.sql(query.replace("STORE", f"s3://{root}")).fetchall()


def read_by_pyarrow(uri):
    """The same rows, by the example in docs/clusters.md."""
    table, names = uri.replace("?", "/facts/generations?"), {}
    exec(
        _block("clusters.md", "python").replace("s3://BUCKET/PREFIX/facts/generations", table),
        names,
    )
    return names["outputs"]


def _block(page, language):
    [code] = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return code


class _Bucket(ArrowFSWrapper):
    protocol = "s3"
    root_marker = ""

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("s3://")
