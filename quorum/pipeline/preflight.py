"""The checks that a run can start: of its store, its settings, its keys and this machine."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from quorum.analysis.calibration.families import relatives
from quorum.config.judge import Endpoint, JudgeConfig
from quorum.config.model import ModelConfig, judge_model
from quorum.core.errors import QuorumError
from quorum.core.wording import listed
from quorum.evaluators.registry import evaluator_for
from quorum.execution.cluster import in_ray_job
from quorum.execution.executors import ExecutorName
from quorum.generation.language_tokens import check_languages
from quorum.generation.requests import ModelWork
from quorum.generation.weights import check_runnable
from quorum.llm.prices import require_prices
from quorum.llm.providers.registry import api_key_for, require_batch_api, with_environment
from quorum.pipeline.outputs import OutputIndex
from quorum.pipeline.workload import Workload
from quorum.stopping.outputs import fewest_outputs

log = logging.getLogger(__name__)

# Not "eos_token" and its like.
_CREDENTIAL = re.compile(
    r"(\w+_)?(api_?key|password|secret|(hf|auth|access|api)_token)|token", re.I
)


def check_location(location: str) -> None:
    if in_ray_job() and "://" not in location and not Path(location).expanduser().is_absolute():
        raise QuorumError(
            f"store={location} is relative, and a Ray job's working folder is deleted with the "
            "job. Give an absolute path on a lasting disk, or s3://... or gs://..."
        )


def engine_models(judges: Iterable[JudgeConfig]) -> list[ModelConfig]:
    """The models of the judges that Quorum loads itself."""
    return [judge_model(judge) for judge in judges if judge.engine_model]


def check_work(workload: Workload, outputs: OutputIndex, budget_usd: float | None) -> None:
    """Refuses work that cannot be done, or that a budget cannot price."""
    for entry in outputs.entries:
        is_short = entry.n_present * entry.stratum.samples < fewest_outputs(entry.stratum)
        if is_short and not entry.can_generate:
            raise QuorumError(entry.shortage)
    _warn_of_relatives(workload)
    work = outputs.work()
    for each in work:
        if directions := {request.direction for request in each.requests if request.direction}:
            check_languages(each.model, directions)
    paid = [judge for judge in workload.judges if evaluator_for(judge).traits.needs_provider]
    for judge in paid:
        require_batch_api(judge)
    if budget_usd is not None:
        require_prices(paid)
        require_prices({w.model.name: w.model.endpoint for w in work if w.model.endpoint})


def refuse_stored_credentials(workload: Workload) -> None:
    for stratum in workload.strata.values():
        models, judges = stratum.models.values(), stratum.judges.values()
        owners: list[ModelConfig | JudgeConfig] = [*models, *engine_models(judges), *judges]
        for owner in owners:
            for name, value in owner.options.items():
                if isinstance(value, str) and _CREDENTIAL.fullmatch(name):
                    raise QuorumError(
                        f"options.{name} of {owner.name} is a credential, and settings are stored "
                        "and printed. Give it in the environment, such as HF_TOKEN."
                    )


def _warn_of_relatives(workload: Workload) -> None:
    """An open judge is often of a candidate's family, and is best changed before a GPU is paid."""
    found = (
        (judge.name, relatives(stratum, judge, evaluator_for(judge).traits))
        for stratum in workload.strata.values()
        for judge in stratum.judges.values()
        if judge.engine_model
    )
    for name, models in dict.fromkeys(pair for pair in found if pair[1]):
        log.warning(
            "The judge %s is of one family with %s, which it may favour. "
            "Set judge.%s.model to a model of another family.",
            name,
            listed(models),
            name,
        )


@dataclass(frozen=True, repr=False)
class Access:
    """How this process reaches the APIs. Actors do not inherit its environment."""

    judges: list[JudgeConfig]
    # By the judge's fingerprint, or the hosted model's.
    keys: dict[str, str | None]


def check_access(
    judges: Sequence[JudgeConfig], work: Sequence[ModelWork], executor: ExecutorName
) -> Access:
    """Finds every key, and that every model can run."""
    endpoints: dict[str, Endpoint] = {
        j.fingerprint: j for j in judges if evaluator_for(j).traits.needs_provider
    }
    endpoints |= {w.model.fingerprint: w.model.endpoint for w in work if w.model.endpoint}
    keys: dict[str, str | None] = {judge.fingerprint: None for judge in judges}
    keys |= {fingerprint: api_key_for(endpoint) for fingerprint, endpoint in endpoints.items()}
    for model in (*(each.model for each in work), *engine_models(judges)):
        check_runnable(model, in_process=executor == "local")
    return Access([with_environment(j) if j.fingerprint in endpoints else j for j in judges], keys)
