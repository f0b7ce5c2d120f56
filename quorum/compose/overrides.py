"""Turn command-line arguments into the overrides of each job of a sweep."""

import argparse
import logging
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from quorum.compose.layers import SYNONYMS
from quorum.compose.values import between_commas, plain, read_value, sweep_values
from quorum.config.base import as_list
from quorum.core.errors import QuorumError
from quorum.core.text import well_formed

log = logging.getLogger(__name__)

MAX_JOBS = 1000
# Jobs that differ only in these are parts of one measurement. Outside a sweep, commas make a list
# for these keys, and are ordinary text for any other.
AXES = {*SYNONYMS, *SYNONYMS.values(), "models", "judges", "stages", "vary"}
_OPTIONAL = {"budget_usd", "max_items", "anchor", "stop.cap", "tracker"}
_FLAGS = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
_FLAGS.add_argument("--multirun", "-m", action="store_true")
_FLAGS.add_argument("--config-dir", "-cd", action="append")


class Override(NamedTuple):
    key: str
    value: Any
    # The value as the user typed it, if the key is swept.
    swept_text: str | None = None


def parse(
    arguments: Sequence[str], settings: Mapping[str, Any]
) -> tuple[list[tuple[Override, ...]], list[str]]:
    """Return each job's overrides, and the config folders. `settings` holds Python values."""
    try:
        flags, rest = _FLAGS.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise QuorumError(f"{error}. See --help.") from None
    overrides, config_dirs = [], flags.config_dir or []
    for argument in rest:
        key, _, text = argument.lstrip("+").partition("=")
        if key == "hydra.searchpath":
            config_dirs += [str(url).removeprefix("file://") for url in as_list(read_value(text))]
        elif (key, text.upper()) == ("hydra.mode", "MULTIRUN"):
            flags.multirun = True
        elif key.lstrip("~").startswith(("hydra.", "hydra/")):
            warn_of_hydra_setting(key)
        else:
            overrides.append(argument)
    choices = [_choices(argument, flags.multirun) for argument in overrides]
    choices += [[Override(key, plain(value))] for key, value in settings.items()]
    if math.prod(map(len, choices)) > MAX_JOBS:
        raise QuorumError(f"The sweep has more than {MAX_JOBS} jobs. Split it into several runs.")
    return list(product(*choices)), config_dirs


def swept(job: Sequence[Override]) -> dict[str, str]:
    """The keys that the sweep varies, each with this job's value as it was typed."""
    return {key: text for key, _, text in job if text is not None}


def warn_of_hydra_setting(key: str) -> None:
    log.warning(
        "%s has no effect: Quorum runs its own sweeps, and writes results and logs to `store`.", key
    )


def _choices(argument: str, multirun: bool) -> list[Override]:
    key, equals, text = argument.lstrip("+").partition("=")
    if key.startswith("~"):
        return [Override(key[1:], None)]
    if key.startswith("-") or not equals or not key:
        hint = f"{key.lstrip('-').replace('-', '_')}={text or 'VALUE'}"
        hint = hint if key.startswith("--") else "language=german"
        raise QuorumError(f"{argument!r} is not an override. Write key=value, as in {hint}.")
    if argument != well_formed(argument):
        raise QuorumError(f"{argument!r} is not UTF-8 text. Rename what it refers to.")
    if key in _OPTIONAL and text.lower() == "none":
        return [Override(key, None)]
    if key in AXES and text.startswith(("[", "{")) and not text.endswith(("]", "}")):
        raise QuorumError(f"{argument!r} lacks its closing bracket. Quote a list that has spaces.")
    if multirun and key != "vary":
        parts = sweep_values(text, most=MAX_JOBS + 1) or [text]
        return [Override(key, read_value(p, key), p if len(parts) > 1 else None) for p in parts]
    if key in AXES and len(parts := between_commas(text)) > 1:
        return [Override(key, [read_value(part) for part in parts])]
    return [Override(key, read_value(text, key))]
