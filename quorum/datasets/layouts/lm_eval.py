"""lm-evaluation-harness's `samples_*.jsonl`, which `--log_samples` writes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from quorum.datasets import cells
from quorum.datasets.loader import Loader
from quorum.io.files import file_stem, read_document
from quorum.io.tables import Row, Table

_PAIR = "doc.translation."


def matches(table: Table) -> bool:
    return {"doc", "arguments", "filtered_resps"} <= {column.lower() for column in table.columns}


def reshape(table: Table, loader: Loader) -> Table:
    system = _model(Path(table.path))
    first, *others = dict.fromkeys(row["filter"] for row in table.rows)
    if others:
        loader.notes.append(f"lm-eval's outputs are those of its first filter, {first!r}.")
    rows = [row for row in table.rows if row["filter"] == first]
    if "source" in loader.mapped:
        return table.rewritten(rows, lambda row: _sample(row, system), keep=loader.mapped)
    # Chosen once for the file, as a task may tidy the odd text before it quotes it.
    [(field, _)] = Counter(_quoted_field(row, loader) for row in rows).most_common(1)
    loader.notes.append(
        f"lm-eval's {field or 'whole prompt'} was read as the source. "
        "dataset.columns.source=doc.NAME chooses another field."
    )
    return table.rewritten(
        rows, lambda row: _sample(row, system) | _source(row, field), keep=loader.mapped
    )


def _model(path: Path) -> str:
    """The name in the results of the same run, or else the folder's, which is named after it."""
    results = path.with_name(f"results_{file_stem(path).rpartition('_')[2]}.json")
    document = read_document(results) if results.is_file() else None
    named = document.get("model_name") if isinstance(document, dict) else None
    if named or not path.name.startswith("samples_"):
        return str(named or file_stem(path))
    return path.resolve().parent.name.replace("__", "/")


def _sample(row: Row, system: str) -> dict[str, object]:
    _logged_prompt(row)
    output = cells.inside(row, "filtered_resps", "0")
    # lm-eval prints a list of targets as Python does.
    several = row["target"].startswith(('["', "['")) and cells.structure(row["target"])
    return {
        "item_id": row.filled("doc_id"),
        "system": system,
        # A completion starts with the space that follows its prompt.
        "output": str(output[0] if isinstance(output, list) and output else output).strip(),
        "references": [str(text).strip() for text in several or [row["target"]]],
    }


def _logged_prompt(row: Row) -> Any:
    """The prompt as it is in the log. A sample that generated no text is refused."""
    match cells.inside(row, "arguments"):
        # Early versions of 0.4 wrote a list.
        case {"gen_args_0": {"arg_0": prompt, "arg_1": dict()}} | [[prompt, dict(), *_], *_]:
            return prompt
    raise row.error(
        "the task scored given choices and generated no text. Use a generate_until task."
    )


def _prompt(row: Row) -> str:
    """For a chat API, lm-eval logs the messages, as a list or as JSON within one."""
    match prompt := _logged_prompt(row):
        case [str(encoded)]:
            messages = cells.structure(encoded)
        case _:
            messages = prompt if isinstance(prompt, list) else None
    said = (
        m["content"]
        for m in messages or ()
        if isinstance(m, dict) and isinstance(m.get("content"), str)
    )
    return "\n\n".join(said) or str(prompt)


def _quoted_field(row: Row, loader: Loader) -> str | None:
    """The longest field of `doc` that the prompt quotes: the source, without the instructions."""
    prompt, fields = _prompt(row), dict(_texts(cells.inside(row, "doc"), "doc"))
    quoted = [
        name
        for name, text in fields.items()
        if text.strip() in prompt and text.strip() != row["target"].strip()
        if loader.traits.translates or name in ("doc.prompt", "doc.instruction")
    ]
    return max(quoted, key=lambda name: len(fields[name]), default=None)


def _source(row: Row, field: str | None) -> dict[str, object]:
    if field is None:
        return {"source": _prompt(row)}
    fields = dict(_texts(cells.inside(row, "doc"), "doc"))
    found: dict[str, object] = {"source": fields.get(field, "")}
    codes = [name.removeprefix(_PAIR) for name in fields if name.startswith(_PAIR)]
    if (own := field.removeprefix(_PAIR)) in codes and len(codes) == 2:
        codes.remove(own)
        found |= {"source_language": own, "language": codes[0]}
    return found


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _texts(member, f"{path}.{key}")
