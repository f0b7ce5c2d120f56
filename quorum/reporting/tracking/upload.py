"""What a tracker is given of a run: its settings and figures, and on request its texts."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from quorum.analysis.history import Point, points_of
from quorum.analysis.report import Report
from quorum.config.plan import Plan
from quorum.core.grouping import grouped
from quorum.core.keys import digest

# Each may hold users' texts: as items, as a check's finding, or in a server's error.
REPORTS = ("report.json", "report.md", "report.html")

# MLflow takes names of up to 250 characters and values of up to 6,000.
_LONGEST_PART, _LONGEST_NAME, _LONGEST_VALUE = 40, 240, 6000
_SAFE_PART = re.compile(rf"\w[\w.-]{{0,{_LONGEST_PART - 1}}}(?<!\.)")
_URL_SECRETS = re.compile(r"(?<=://)(?:[^\s/]*@)?([^\s?\"']*)(?:\?[^\s\"']*)?")
# An engine's free-form options can hold a hub token.
_SECRET_OPTION = re.compile(r"\.options\.(.*[._])?(token|key|secret|password|authorization)$", re.I)
# Settings that may hold users' own words.
_WORDING = re.compile(
    r"task\.(?!(name|kind)$)|(model|judge)\..*\."
    r"(prompts?|system|shots|guidance|lessons|chat_template(_kwargs)?|options)(\.|$)"
)


def upload_of(plan: Plan, report: Report, with_texts: bool = False) -> dict[str, Any]:
    """As plain data, which the process that talks to the tracker reads."""
    return {
        # The same at each start of one run, and different for its namesake in another store.
        "id": digest(plan.run_id, plan.created_at)[:16],
        "name": plan.run_id,
        "started_ms": plan.created_at // 1000,
        "complete": report.complete,
        "answer": " ".join([report.answer.text, *report.lines("alert")])[:_LONGEST_VALUE],
        "settings": _settings(plan, with_texts),
        "figures": {name: float(value) for name, value in _figures(report) if value is not None},
    }


def without_secrets(text: str) -> str:
    """Drops the password and the query of each URL."""
    return _URL_SECRETS.sub(r"\1", text)


def _figures(report: Report) -> Iterator[tuple[str, float | None]]:
    points = points_of(report.model_dump(mode="json"))
    for point in points:
        models = filter(None, (point.model, point.anchor_model))
        source = point.provider or ("corpus" if point.kind == "metrics" else point.kind)
        names = (point.task, point.language, *models, source, point.measure)
        yield from _with_interval(_name(*names), point)
    # A tracker charts a name over runs, and a checkpoint's own name changes every night.
    leading = {answer.task: answer.provider for answer in report.task_answers}
    headline = [p for p in points if p.kind == "win_rates" and p.provider == leading.get(p.task)]
    for place, same in grouped(headline, lambda point: (point.task, point.language)).items():
        if len(same) == 1:
            yield from _with_interval(_name(*place, "win_rate"), same[0])
    for row in report.leaderboard:
        yield _name(row.task, row.language, row.model, row.provider, "leaderboard"), row.rating
    for cost in report.cost:
        yield _name("cost", cost.provider, "usd"), cost.usd


def _with_interval(name: str, point: Point) -> Iterator[tuple[str, float | None]]:
    yield name, point.value
    for field in ("ci_low", "ci_high", "n"):
        yield f"{name}_{field}", getattr(point, field)


def _name(*parts: str, separator: str = "/") -> str:
    """A name that both trackers take. A hash keeps apart those that had to be changed."""
    spelt = (part.replace("chrf++", "chrfpp") for part in parts)
    name = separator.join(p if _SAFE_PART.fullmatch(p) else _simplified(p) for p in spelt)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 7]}-{digest(name)[:6]}"


def _simplified(part: str) -> str:
    return re.sub(r"[^\w-]+", "_", part)[-(_LONGEST_PART - 7) :] + f"-{digest(part)[:6]}"


def _settings(plan: Plan, with_texts: bool) -> dict[str, str]:
    """Under the names that overrides use. One that differs between strata lists its values."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for stratum in plan.strata:
        given = stratum.model_dump(mode="json", by_alias=True, exclude={"pairs", "task"})
        given |= {"task": given.pop("definition"), "version": plan.version}
        given |= {"model": given["models"], "models": list(given["models"])}
        given |= {"judge": given["judges"], "judges": list(given["judges"])}
        for path, value in _flat(given):
            name = ".".join(path)
            if _SECRET_OPTION.search(name):
                continue
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if _WORDING.match(name) and not (with_texts or isinstance(value, int | float)):
                # A hash still shows between which runs it changed.
                text = f"hash {digest(text)[:8]}"
            values[_name(*path, separator=".")][without_secrets(text)] = None
    return {name: ", ".join(texts)[:_LONGEST_VALUE] for name, texts in values.items()}


def _flat(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _flat(member, (*path, key))
    elif value not in (None, [], ""):
        yield path, value
