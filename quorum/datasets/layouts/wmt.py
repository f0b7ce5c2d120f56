"""A WMT release up to 2024: `sources/`, `references/`, `system-outputs/` and `documents/`."""

import os
import re
from pathlib import Path

from quorum.core.errors import QuorumError
from quorum.core.languages import Direction, locale_in, parse_direction
from quorum.datasets.loader import Loader
from quorum.datasets.text_files import named_by_file, read_aligned, visible_files

_PAIR = re.compile(r"(?<![A-Za-z])[a-z]{2,3}-[a-z]{2,3}(?:_[A-Z][A-Za-z]+)*(?![A-Za-z])")


def matches(path: str) -> bool:
    sources = Path(path, "sources")
    return os.path.isdir(sources) and any(_PAIR.search(f.name) for f in visible_files(sources))


def read(path: str, loader: Loader) -> None:
    folder = Path(path)
    sources: dict[Direction, dict[str, Path]] = {}
    for source in visible_files(folder / "sources"):
        pair = match[0] if (match := _PAIR.search(source.name)) else ""
        if not (direction := parse_direction(pair, is_pair=True)):
            loader.notes.append(f"sources/{source.name} names no language pair, and was not read.")
        elif (other := sources.setdefault(direction, {}).setdefault(pair, source)) != source:
            raise QuorumError(f"{other} and {source.name} are both {direction}. Remove one.")
    chosen = [(one, *file) for one in loader.choose(sources) for file in sources[one].items()]
    if any(file.is_file() for file in (folder / "system-outputs").rglob("[!.]*")):
        # This matters only if no output is read below.
        loader.unread.append(
            f"{folder / 'system-outputs'} has no file of these pairs. "
            "Outputs are read from PAIR/SYSTEM.txt in it"
        )
    own = loader.config.reference
    own_pair = _PAIR.findall(Path(own or "").name)[:1]
    if own and len(chosen) > 1 and not own_pair:
        raise QuorumError("dataset.reference is one pair's. Name it, as in language=en-de.")
    for direction, pair, source in chosen:
        outputs = list(map(str, visible_files(folder / "system-outputs" / pair)))
        outputs += _of_pair(folder / "system-outputs", pair)
        references = _of_pair(folder / "references", pair)
        if own and (len(chosen) == 1 or pair in own_pair):
            references = [own]
        if len(references) > 1:
            names = ", ".join(Path(reference).name for reference in references)
            loader.notes.append(f"The {pair} references are {names}. Judges see the first.")
        documents = next(iter(_of_pair(folder / "documents", pair)), None)
        first = len(loader.entries)
        read_aligned(loader, direction, str(source), references, named_by_file(outputs), documents)
        for entry in loader.entries[first:]:
            entry.locale = locale_in(pair, direction.target)


def _of_pair(folder: Path, pair: str) -> list[str]:
    return [str(file) for file in visible_files(folder) if pair in _PAIR.findall(file.name)[:1]]
