"""Finding the outputs that a row of a user's table speaks about."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from quorum.annotate.units import Unit, select_strata, unit_at
from quorum.core.errors import suggestion
from quorum.core.languages import Direction, matching, parse_direction
from quorum.io.tables import Row
from quorum.tables.run import RunTables, StratumTables

# As a data frame writes a column of whole numbers that has a gap.
_WHOLE_WITH_POINT = re.compile(r"(\d+)\.0+")


class Locator:
    def __init__(self, view: RunTables, language: str | None, task: str | None) -> None:
        self._strata = select_strata(view, [language] if language else [], task)
        self._languages = {stratum.config.language for stratum in self._strata}
        self._positions = {
            stratum.key: {item.item_id: at for at, item in enumerate(stratum.items)}
            for stratum in self._strata
        }
        self._strata_for = cache(self._find_strata)
        self._reasons: dict[str, str] = {}
        # Rows about something outside the run, by reason, and the first such fault in full.
        self.missed: Counter[str] = Counter()
        self.first_miss = ""

    def units(self, row: Row, systems: Sequence[str]) -> list[Unit]:
        """One unit; one per job of a sweep that shows these texts; none outside the run."""
        item_id, language = row.filled("item_id"), row["language"].strip()
        if language and (origin := row["source_language"].strip()):
            language = _with_source(language, origin)
        if not language and len(self._languages) > 1:
            raise row.error("it names no language, and the run has several. Give --language.")
        if not self._strata_for(language, ""):
            return self._miss(row, "language", language, self._languages)
        if not (strata := self._strata_for(language, row["task"].strip())):
            return self._miss(row, "task", row["task"], (s.config.task for s in self._strata))
        models = {name for stratum in strata for name in stratum.config.models}
        by_folded = {name.casefold(): name for name in models}
        names = [x if x in models else by_folded.get(x.casefold(), x) for x in systems]
        if absent := [name for name in names if name not in models]:
            return self._miss(row, "system", absent[0], models)
        if len({stratum.config.language for stratum in strata}) > 1:
            raise row.error(f"the run has several directions into {language}. Add source_language.")
        units = [unit for stratum in strata if (unit := self._unit(stratum, item_id, names))]
        tasks_differ = len({stratum.config.definition.name for stratum in strata}) > 1
        if tasks_differ or len({(unit.item.source, unit.texts) for unit in units}) > 1:
            raise row.error("it fits more than one task of the run. Add a task column, or --task.")
        return units or self._miss(row, "item", item_id, self._positions[strata[0].key])

    def _unit(self, stratum: StratumTables, item_id: str, systems: Sequence[str]) -> Unit | None:
        positions = self._positions[stratum.key]
        if item_id not in positions and (whole := _WHOLE_WITH_POINT.fullmatch(item_id)):
            item_id = whole[1]
        return unit_at(stratum, positions[item_id], systems) if item_id in positions else None

    def _find_strata(self, language: str, task: str) -> list[StratumTables]:
        asked = parse_direction(language)
        meant = matching(asked, self._languages) if asked else ()
        return [
            stratum
            for stratum in self._strata
            if (not language or stratum.config.language in meant)
            and task.casefold()
            in ("", stratum.config.task.casefold(), stratum.config.definition.name.casefold())
        ]

    def _miss(self, row: Row, kind: str, value: str, choices: Iterable[str]) -> list[Unit]:
        shown = repr(value[:60])
        self.missed[self._reasons.setdefault(kind, f"{kind} not in the run, such as {shown}")] += 1
        if not self.first_miss:
            hint = suggestion(value, choices)
            self.first_miss = f"the run has no {kind} {shown} ({row.where}). {hint}"
        return []


def _with_source(language: str, source_language: str) -> str:
    target, source = parse_direction(language), parse_direction(source_language)
    return str(Direction(source.target, target.target)) if source and target else language
