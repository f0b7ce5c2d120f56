"""Read aligned text files, which hold one segment a line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from quorum.core.errors import QuorumError
from quorum.core.languages import Direction
from quorum.datasets.entries import Entry
from quorum.datasets.loader import Loader
from quorum.io.files import MAX_ROWS, read_text

# WMT24 starts every file with a line that marks it as test data, and some systems translated it.
_CANARY = "CANARY GUID"


def read_aligned(
    loader: Loader,
    direction: Direction | None,
    source: str,
    references: Sequence[str],
    outputs: Mapping[str, str],
    documents: str | None = None,
) -> None:
    """Adds the files' entries to the loader. An item's id is its line number.

    A line of `documents` is a domain, a tab and a document's id, or the id alone.
    """
    sources = _lines(source)
    while sources and not sources[-1].strip():
        sources.pop()
    if not sources:
        raise QuorumError(f"{source} is empty.")
    direction = loader.direction_or_english(source, direction, sources)
    referenced = [_aligned(path, source, sources) for path in references]
    places = _aligned(documents, source, sources, may_fill_gaps=True) if documents else None
    chosen = loader.config.systems
    texts: dict[str | None, list[str]] = {
        system: _aligned(path, source, sources)
        for system, path in outputs.items()
        if chosen is None or system in chosen
    }
    for index, text in enumerate(sources):
        if not text.strip() or text.startswith(_CANARY):
            continue
        domain, _, doc_id = (places[index] if places else "").rpartition("\t")
        for system, lines in (texts or {None: sources}).items():
            entry = Entry(
                where=f"{outputs.get(system or '', source)}, line {index + 1}",
                language=direction.target,
                source_language=direction.source,
                doc_id=doc_id.strip() or None,
                metadata={"domain": domain.strip()} if domain.strip() else {},
                item_id=str(index + 1),
                references=tuple(each[index] for each in referenced if each[index].strip()),
                system=system,
                output=lines[index],
            )
            entry.set_source([text], loader.traits)
            loader.entries.append(entry)


def _lines(path: str) -> list[str]:
    text = read_text(path)
    if text.count("\n") > MAX_ROWS:
        raise QuorumError(f"{path} has more than {MAX_ROWS:,} lines. Split it, or use a part.")
    # Not splitlines(), which also splits at characters that occur inside segments.
    return [line.rstrip() for line in text.removesuffix("\n").split("\n")]


def _aligned(
    path: str, source: str, sources: Sequence[str], may_fill_gaps: bool = False
) -> list[str]:
    lines = _lines(path)
    while len(lines) > len(sources) and not lines[-1].strip():
        lines.pop()
    if len(lines) != len(sources):
        raise QuorumError(
            f"{path} has {len(lines)} lines, but {source} has {len(sources)}, so they do not line "
            f"up from line {min(len(lines), len(sources)) + 1} at the latest. "
            "Give each segment one line, and an empty output an empty line."
        )
    for number, (text, line) in enumerate(zip(sources, lines, strict=True), 1):
        if line.strip() and not text.strip() and not may_fill_gaps:
            raise QuorumError(
                f"{path}, line {number} has text where {source} is empty. Line the files up."
            )
    return lines


def visible_files(folder: Path) -> list[Path]:
    files = (path for path in folder.glob("*") if path.is_file())
    return sorted(path for path in files if not path.name.startswith("."))


def named_by_file(paths: Sequence[str]) -> dict[str, str]:
    """Paths by system: `test.en-de.hyp.Online-W.de` and `Online-W.txt` are both Online-W."""
    files = [Path(path.removesuffix(".gz")) for path in paths]
    for names in (
        [file.stem.rpartition(".hyp.")[2] for file in files],
        [file.name for file in files],
        [file.parent.name for file in files],
    ):
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    raise QuorumError("Two output files have one name. Name each: dataset.outputs.NAME=FILE.")
