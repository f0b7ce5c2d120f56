"""The `stop` section: one rule, and the exceptions that a manifest or `quorum tune` lists."""

from collections.abc import Mapping
from typing import Any

from quorum.compose.groups import Groups
from quorum.compose.members import validated
from quorum.config.run import StratumStop
from quorum.config.stop import StopConfig
from quorum.errors import QuorumError, unknown
from quorum.languages import find_language
from quorum.resources import shipped
from quorum.tasks.documents import read_document


def stop_settings(
    section: Mapping[str, Any], groups: Groups
) -> tuple[StopConfig, list[StratumStop]]:
    own = dict(section)
    strata = own.pop("strata", None)
    if "earlier_caps" in own:
        raise QuorumError("stop.earlier_caps is Quorum's own record. Leave it out.")
    rule = str(own.get("rule", groups.defaults()["stop"]["rule"])).lower()
    if rule not in shipped("stop"):
        raise unknown("stop rule", rule, shipped("stop"))
    stop = validated(StopConfig, groups.option("stop", rule) | own | {"rule": rule}, "stop")
    return stop, _exceptions(strata, stop)


def _exceptions(strata: Any, stop: StopConfig) -> list[StratumStop]:
    where = "stop.strata"
    if isinstance(strata, str):
        where, document = strata, read_document(strata)
        strata = document.get("strata", document) if isinstance(document, dict) else document
    strata = strata or []
    if not isinstance(strata, list) or not all(isinstance(entry, Mapping) for entry in strata):
        raise QuorumError(f"{where} must list strata, such as `- {{language: german, cap: 300}}`.")
    exceptions = []
    for entry in strata:
        settings = dict(entry)
        task, language = settings.pop("task", None), settings.pop("language", None)
        validated(StopConfig, stop.model_dump() | settings, where)
        language = language and find_language(str(language)).name
        exceptions.append(StratumStop(task=task, language=language, settings=settings))
    return exceptions
