"""The changes between two runs, for a terminal."""

import json
from dataclasses import replace
from typing import Any

from quorum.analysis.compare.changes import Changes, FigureChange
from quorum.analysis.rows import ALL
from quorum.core.languages import direction_label
from quorum.core.wording import counted, listed, measured, signed
from quorum.reporting.document import Block, Bullets, Paragraph, Table
from quorum.reporting.tables import place_columns, table

_MOST_ROWS = 16
_MOST_CHARACTERS = 60


def changes_document(changes: Changes) -> list[Block]:
    n = len(changes.figures)
    successors = changes.successors.items()
    noise = "Beyond noise allows for the number of figures compared; each interval does not."
    return [
        Paragraph(_headline(changes), "headline"),
        Bullets([f"{now} is compared in the place of {was}." for was, now in successors]),
        Bullets([f"{run_id} is incomplete." for run_id in changes.incomplete], "warning"),
        Paragraph("" if changes.settings else "The settings are the same."),
        replace(_settings(changes), most=_MOST_ROWS),
        replace(_figures(changes), most=_MOST_ROWS),
        Paragraph("--json gives every figure." if n > _MOST_ROWS else "", "soft"),
        Paragraph(noise if n > 1 else "", "soft"),
    ]


def _headline(changes: Changes) -> str:
    runs = f"from {changes.before} to {changes.after}"
    if not changes.figures:
        return f"No figure carries over {runs}: they share no result for a model and judge."
    moved = sum(figure.beyond_noise for figure in changes.figures)
    return f"{moved} of {counted(len(changes.figures), 'figure')} moved beyond noise {runs}."


def _settings(changes: Changes) -> Table:
    return table(
        changes.settings,
        {
            "Setting": lambda row: row.setting,
            "Before": lambda row: _value(row.before),
            "After": lambda row: _value(row.after),
            "In": lambda row: listed(direction_label(language) for language in row.languages),
        },
    )


def _value(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[: _MOST_CHARACTERS - 1]}…"


def _figures(changes: Changes) -> Table:
    rows = sorted(changes.figures, key=lambda row: (not row.beyond_noise, row.language != ALL))
    return table(
        rows,
        place_columns(rows)
        | {
            "Model": lambda row: row.model,
            "Figure": lambda row: f"win rate vs {row.name}" if row.kind == "win_rate" else row.name,
            "Judge": lambda row: row.label,
            "Before": lambda row: measured(row, row.before),
            "After": lambda row: measured(row, row.after),
            "Change": _change,
            "Noise": lambda row: "beyond" if row.beyond_noise else "within",
        },
    )


def _change(row: FigureChange) -> str:
    """Rates change by percentage points."""
    unit, digits = (100, 0) if row.is_rate else (1, row.digits)
    middle, low, high = (
        signed(unit * x, digits) for x in (row.difference, row.ci_low, row.ci_high)
    )
    return f"{middle} ({low} to {high})"
