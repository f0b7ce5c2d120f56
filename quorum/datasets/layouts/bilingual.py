"""XLIFF and TMX files. Their translations are references, or systems where files compete."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.languages import Direction, Language, direction_label, locale_in, parse_language
from quorum.datasets.doubts import rival_references
from quorum.datasets.entries import Entry
from quorum.datasets.loader import Loader
from quorum.io.files import file_kind, file_name, file_stem
from quorum.io.translation_units import KINDS, TranslationUnit, units_in

_REFERENCE = re.compile(r"(?<![a-z])ref(erences?)?(?![a-z])", re.IGNORECASE)


def matches(path: str) -> bool:
    return file_kind(path) in KINDS


def read_together(paths: Sequence[str], loader: Loader) -> None:
    """Files of one direction compete if they share most units, or one's are all in the others."""
    read = [(path, entry) for path in paths for entry in _entries(path, loader)]
    for direction, pairs in grouped(read, lambda pair: pair[1].direction).items():
        files = {path: [e for _, e in own] for path, own in grouped(pairs, lambda p: p[0]).items()}
        names = _names(list(files), pairs[0][1].language)
        seen = Counter(
            key for own in files.values() for key in {(e.item_id, e.source) for e in own}
        )
        compete = any(all(seen[e.item_id, e.source] > 1 for e in own) for own in files.values())
        compete |= 2 * sum(count > 1 for count in seen.values()) > len(seen)
        if not compete and (rivals := rival_references(files)):
            loader.unread.append(
                f"{rivals[0]} and {rivals[1]} translate the same sources under other unit ids. "
                "To compare them, export both with the same ids"
            )
        asked = loader.config.systems or ()
        systems = {
            path: name
            for path, name in names.items()
            if name in asked or (compete and not _REFERENCE.search(name))
        }
        for path, entries in files.items():
            if path not in systems and (n := sum(not entry.references for entry in entries)):
                loader.notes.append(
                    f"Units of {file_name(path)} without a finished translation have no "
                    f"reference: {n} in {direction}."
                )
            for entry in entries:
                if path in systems:
                    entry.system, entry.references = systems[path], ()
                elif len(files) > 1 and not compete:
                    entry.item_id = f"{names[path]}/{entry.item_id}"
            loader.entries += entries
        loader.notes.append(
            f"{direction_label(direction)} files read as systems: {', '.join(systems.values())}."
            if systems
            else "The files' translations were read as references. To evaluate them, give several "
            "files with the same units, or name a file in dataset.systems=."
        )


def _names(paths: Sequence[str], language: Language) -> dict[str, str]:
    """A file's name without its language, or its folder's where that does not tell files apart."""
    code = re.compile(rf"(^|[._-])(en[_-])?{language.iso639_1}([_-][a-z]{{2}})?$", re.IGNORECASE)
    stems = [code.sub("", file_stem(path)) for path in paths]
    folders = [Path(path).resolve().parent.name for path in paths]
    names = next(n for n in (stems, folders, paths) if all(n) and len(set(n)) == len(paths))
    return dict(zip(paths, names, strict=True))


def _entries(path: str, loader: Loader) -> Iterator[Entry]:
    every, name = units_in(loader.read_xml(path), path), file_name(path)
    units = [unit for unit in every if unit.translate]
    loader.note_left_out(f'Units of {name} with translate="no"', len(every) - len(units))
    # Of two locales of a language, the one that the run names is read, or else the first.
    tags = {tag: _language(tag, path, loader) for unit in units for tag in unit.texts}
    locales = {
        language: tag.lower()
        for tag, language in tags.items()
        if (locale := locale_in(tag, language)) and locale in loader.locales.values()
    }
    without_source = 0
    for unit in units:
        texts = {}
        for tag, text in unit.texts.items():
            language = tags[tag]
            if locales.setdefault(language, tag.lower()) == tag.lower():
                texts[language] = text
            else:
                loader.notes.append(f"{name}: {tag} is left out, as {locales[language]} was read.")
        origins = [o for o in _origins(unit, path, loader) if texts.get(o, "").strip()]
        without_source += not origins
        offered = [Direction(o, target) for o in origins for target in texts if target != o]
        for direction in loader.choose(offered):
            assert direction.source
            text = texts[direction.target]
            yield Entry(
                where=f"{path}, unit {unit.id}",
                language=direction.target,
                source_language=direction.source,
                locale=locale_in(locales[direction.target], direction.target),
                item_id=unit.id,
                source=texts[direction.source],
                references=(text,) if text and not unit.unfinished else (),
                output=text,
                metadata={"context": unit.note} if unit.note else {},
            )
    loader.note_left_out(f"Units of {name} without a source", without_source)


def _origins(unit: TranslationUnit, path: str, loader: Loader) -> list[Language]:
    """The unit's own source language, unless the run asks for others that it has."""
    own = [_language(unit.source_language, path, loader)] if unit.source_language else []
    asked = [direction.source for direction in loader.directions or () if direction.source]
    return list(dict.fromkeys([*(loader.sources if loader.source_language else own), *asked])) or [
        loader.default_source
    ]


def _language(tag: str, path: str, loader: Loader) -> Language:
    """An empty tag is the target of an XLIFF file that has not been translated yet."""
    if not tag and loader.only_direction:
        return loader.only_direction.target
    # These formats write locales, never directions: `en-ca` is English in Canada.
    code, *rest = re.split("[-_]", tag)
    region = [part.upper() if len(part) == 2 else part for part in rest]
    if language := parse_language("-".join([code.lower(), *region])) or parse_language(code):
        return language
    if tag:
        raise QuorumError(f"{path}: unknown language {tag[:40]!r}. Use a code such as de-AT.")
    raise QuorumError(f"{path} names no target language. Add one, such as language=german.")
