"""Win rates, scores, checks and corpus metrics over the runs of a store.

They are read from each run's report.json, so no run is replayed and any release's report counts.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from quorum.analysis.defects import Defect, defects_in, place_of
from quorum.analysis.rows import ALL
from quorum.config.base import Frozen
from quorum.core.errors import unknown
from quorum.core.grouping import grouped
from quorum.core.languages import ENGLISH, direction_fields, direction_name, find_direction
from quorum.stopping.comparisons import FAILED, MarginFinding, SeriousErrors
from quorum.tables.declarations import check_measure

Kind = Literal["win_rates", "scores", "checks", "metrics"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# What report.json calls each kind's value, and the field that says what was measured.
_VALUE = {"win_rates": "win_rate", "scores": "mean", "checks": "mean", "metrics": "score"}
_MEASURE = {"scores": "dimension", "checks": "check", "metrics": "metric"}
_UNPUBLISHED = {"kind", "settings", "label", "digits", "is_rate"}


class Point(Frozen):
    """One figure of one run."""

    run_id: str
    started_at: str
    kind: Kind
    task: str
    # A direction's name, or "all" for a figure that pools languages.
    language: str
    model: str
    # Null except for a win rate.
    anchor_model: str | None
    # Null for a check or a corpus metric.
    provider: str | None
    # "win_rate", a dimension, a check or a metric.
    measure: str
    # How people are shown it: its name, its decimal places, and whether in percent.
    label: str
    digits: int
    is_rate: bool
    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    winner: str | None
    # What `stop=gate` showed. Its win rates count a tie as half a win.
    margin_finding: MarginFinding | None
    serious: SeriousErrors | None = None
    # In words. A win rate has all of its model's in the language, and a check has its own.
    defects: tuple[str, ...]
    tier: str | None
    complete: bool
    signature: str
    # The parts of the signature, and whatever else can make two figures incomparable.
    settings: dict[str, str]
    # The same figure's last value, and the settings that have changed since.
    previous_run_id: str | None = None
    change: float | None = None
    changed_settings: tuple[str, ...] = ()

    @property
    def fell(self) -> bool:
        """Whether it failed the tests of `stop=gate`, has a defect, or lost to its anchor."""
        if self.defects:
            return True
        if self.margin_finding:
            return self.margin_finding in FAILED
        return self.winner is not None and self.winner == self.anchor_model

    def as_row(self) -> dict[str, Any]:
        """With the field names that this kind has in report.json."""
        row = self.model_dump(mode="json", exclude=_UNPUBLISHED)
        row |= {"source_language": ALL} if self.language == ALL else direction_fields(self.language)
        names = {"value": _VALUE[self.kind], "measure": _MEASURE.get(self.kind)}
        return {name: cell for key, cell in row.items() if (name := names.get(key, key))}


@dataclass(frozen=True)
class History:
    # Oldest first, here and within each series.
    run_ids: list[str]
    # A series follows one figure of one model, or of the checkpoints that succeed it.
    series: list[list[Point]]

    def of(self, kind: Kind, *, pooled: bool) -> list[list[Point]]:
        return [s for s in self.series if s[0].kind == kind and (s[0].language == ALL) == pooled]

    def in_order(self, series: Iterable[Sequence[Point]]) -> list[Point]:
        place = {run_id: index for index, run_id in enumerate(self.run_ids)}
        return sorted((point for s in series for point in s), key=lambda p: place[p.run_id])

    def select(
        self, tasks: Sequence[str], languages: Sequence[str], judges: Sequence[str]
    ) -> "History":
        """An empty list selects all. A name that no run has is refused."""
        series = self.series
        directions = [find_direction(language).name for language in languages]
        for field, noun, wanted in (
            ("task", "task", tasks),
            ("language", "language", directions),
            ("provider", "judge", judges),
        ):
            known = {getattr(s[0], field) for s in self.series} - {None}
            if absent := [name for name in wanted if name not in known]:
                raise unknown(f"{noun} in these runs:", absent[0], known - {ALL})
            series = [s for s in series if not wanted or getattr(s[0], field) in (*wanted, None)]
        return History(self.run_ids, series)


def history_of(runs: Mapping[str, Sequence[Point]]) -> History:
    """From each run's points, oldest first."""
    points = (point for run in runs.values() for point in run)
    figures = grouped(points, lambda p: (p.kind, p.task, p.language, p.provider, p.measure))
    return History(list(runs), [s for same in figures.values() for s in _series(same)])


def points_of(report: Mapping[str, Any]) -> list[Point]:
    """The figures of a report.json. That of an earlier release lacks some lists and fields."""

    def listed(*names: str) -> list[Any]:
        return [row for name in names for row in report.get(name, ())]

    # A panel of one repeats its judge.
    panel = [row for row in report["panel"] if row["evidence"]["n_judges"] > 1]
    judged = [*report["comparisons"], *panel]
    with_panel = {(row["task"], row["provider"]) for row in judged}
    pooled = [row for row in report["overall"] if (row["task"], row["provider"]) in with_panel]
    rows: dict[Kind, list[Any]] = {
        "win_rates": [*pooled, *judged, *listed("people")],
        "scores": listed("overall_scores", "scores", "overall_people_scores", "people_scores"),
        "checks": listed("overall_checks", "checks"),
        "metrics": listed("metrics"),
    }
    gated = {(row["task"], row["provider"]) for row in judged if row.get("gate")}
    rows["win_rates"] = [
        _as_gated(row) if (row["task"], row["provider"]) in gated else row
        for row in rows["win_rates"]
    ]
    defects = grouped(defects_in(report), lambda defect: defect.place)
    return [
        _point(report, kind, row, defects.get(place_of(row), ()))
        for kind in KINDS
        for row in rows[kind]
    ]


def _as_gated(row: Mapping[str, Any]) -> dict[str, Any]:
    """With the figures that the gate prints. It tests no pool, which keeps its own interval."""
    pooled = {end: row[f"with_ties_{end}"] for end in ("ci_low", "ci_high")}
    return {**row, **(row["gate"] or pooled | {"win_rate": row["win_rate_with_ties"]})}


def _point(
    report: Mapping[str, Any], kind: Kind, row: Mapping[str, Any], defects: Sequence[Defect]
) -> Point:
    is_pair, language = kind == "win_rates", row["language"]
    signature = row.get("signature", "")
    # sacrebleu and release 0.1.0 give a figure's settings only as "name:value|name:value".
    parts = (part.partition(":")[::2] for part in signature.split("|") if part)
    settings = dict(row.get("settings") or parts)
    if is_pair:
        settings["anchor"] = row["anchor_model"]
        settings["judge_version"] = ",".join(row["model_versions"])
        settings["languages"] = str(row["n_languages"])
    measure = "win_rate" if is_pair else row[_MEASURE[kind]]
    own = (d for d in defects if is_pair or (kind == "checks" and d.check == measure))
    return Point(
        run_id=report["run_id"],
        started_at=report["started_at"],
        kind=kind,
        task=row["task"],
        language=language
        if language == ALL
        else direction_name(row.get("source_language", ENGLISH.name), language),
        model=row["model"],
        anchor_model=row["anchor_model"] if is_pair else None,
        provider=row.get("provider"),
        measure=measure,
        label=check_measure(measure).label if kind == "checks" else row.get("label", measure),
        digits=row.get("digits", 2),
        is_rate=is_pair or kind == "checks" or row.get("is_rate", False),
        value=row[_VALUE[kind]],
        ci_low=row.get("ci_low"),
        ci_high=row.get("ci_high"),
        n=row["n_sampled" if is_pair else "n"],
        winner=row.get("winner"),
        margin_finding=row.get("margin_finding"),
        serious=row.get("serious"),
        defects=[defect.text for defect in own],
        tier=row.get("tier"),
        complete=report["complete"],
        signature=signature,
        settings=settings,
    )


def _series(points: Sequence[Point]) -> Iterator[list[Point]]:
    """Where exactly one name left and one came, such as a new checkpoint, it takes that place.

    Names are matched under each anchor first, so that a fixed baseline keeps a series of its own.
    """
    by_name: dict[tuple[str, str | None], list[Point]] = {}
    before: set[tuple[str, str | None]] = set()
    for run in grouped(points, lambda point: point.run_id).values():
        now = {(point.model, point.anchor_model): point for point in run}
        for anchors in [*({anchor} for _, anchor in now), {a for _, a in (*before, *now)}]:
            left = [n for n in before - now.keys() if n[1] in anchors and n in by_name]
            came = [n for n in now.keys() - by_name.keys() if n[1] in anchors]
            if len(left) == len(came) == 1:
                by_name[came[0]] = by_name.pop(left[0])
        for name, point in now.items():
            series = by_name.setdefault(name, [])
            series.append(_after(series, point))
        before = set(now)
    yield from by_name.values()


def _after(series: Sequence[Point], point: Point) -> Point:
    last = next((earlier for earlier in reversed(series) if earlier.value is not None), None)
    if last is None or last.value is None or point.value is None:
        return point
    old, new = last.settings, point.settings
    # Identical outputs tie without a call, so a run can have no reply that names a version.
    unseen = () if old.get("judge_version") and new.get("judge_version") else ("judge_version",)
    changed = (key for key in old | new if old.get(key) != new.get(key) and key not in unseen)
    return point.model_copy(
        update={
            "previous_run_id": last.run_id,
            "change": point.value - last.value,
            "changed_settings": tuple(changed),
        }
    )
