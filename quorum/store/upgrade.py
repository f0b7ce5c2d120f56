"""Reading what earlier releases stored.

A plan is stored with every setting, so the settings that it lacks say how old it is. Its version
does not: that is the version of its latest start. `upgraded` names what an old run did in settings,
which the next start stores. Two modules act on them: pipeline/legacy.py plans such a run again, and
stopping/released.py stops it where it stopped.
"""

from typing import Any

from quorum.core.languages import ENGLISH, direction_name

# By the setting that a plan lacks: the value under which its run goes on as it began.
_PLAN = {"legacy_reading": True}  # All of 0.1.0.


def upgraded(plan: Any) -> Any:
    """A stored plan's JSON in today's form. What is no plan is left for validation to refuse."""
    match plan:
        case {"strata": list(strata)}:
            return _PLAN | plan | {"strata": [*map(_upgraded_stratum, strata)]}
    return plan


def _upgraded_stratum(stratum: Any) -> Any:
    match stratum:
        case {"stop": dict(stop)}:
            # Early builds of 0.1.0 had no `legacy_stops`, and later ones set it on their runs.
            estimator = "independent" if stop.pop("legacy_stops", True) else "design_effect"
            return stratum | {"stop": {"estimator": estimator, "harm": None} | stop}
    return stratum


def upgraded_calibrations(file: Any) -> Any:
    """A file from `quorum calibrate` in today's form. 0.1.0 had two forms of it."""
    match file:
        case {"golden_set": _}:
            return {"calibrations": [file | {"at_any_address": file.get("version") == "0.1.0"}]}
        case {"version": version, "calibrations": list(rows)}:
            return file | {"calibrations": [_upgraded_calibration(row, version) for row in rows]}
    return file


def _upgraded_calibration(row: Any, version: str) -> Any:
    match row:
        case {"calibration": votes, "calibration_key": key, "language": str(language), **rest}:
            language = direction_name(str(rest.pop("source_language", ENGLISH.name)), language)
            renamed = {"judge_key": key, "language": language, "votes": votes}
            return renamed | {"version": version, "at_any_address": True} | rest
    return row
