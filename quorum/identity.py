"""The rule of identity: a new run reuses a fact only where its author seems to be unchanged.

A fact's key covers its author's settings, and the two fields of `Author` that are filled in here.
`revision` is how a user vouches for an author that Quorum cannot see into.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from quorum.config.judge import Endpoint, JudgeConfig
from quorum.config.model import ModelConfig, judge_model
from quorum.config.plan import Stratum
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.core.keys import digest
from quorum.core.wording import listed
from quorum.evaluators.registry import evaluator_for
from quorum.generation.engines.registry import code_checksum, is_plug_in
from quorum.generation.files import holds, is_folder, tokenizer_fingerprint
from quorum.generation.language_tokens import with_language_tokens
from quorum.generation.weights import pinned_judge, resolve, with_pinned_adapter
from quorum.llm.providers.registry import is_dated_at_maker, other_address
from quorum.tables.stratum import StratumId


def new_scope() -> str:
    """Random, as a run's id can be used again once its folder is deleted."""
    return secrets.token_hex(8)


def identified(
    strata: Mapping[StratumId, Stratum], earlier: Sequence[Stratum]
) -> dict[StratumId, Stratum]:
    """The strata with their models and judges identified.

    `earlier` are a resumed run's. It keeps its commit of a hub model, and the language tokens that
    it started with or without.
    """
    known = [judge_model(j) for s in earlier for j in s.judges.values() if j.engine_model]
    known += [model for s in earlier for model in s.models.values()]
    before, scope = {model.name: model for model in known}, new_scope()
    on_hub = (model for model in known if model.path and not is_folder(model))
    commits = {(model.path, model.revision): model.weights for model in on_hub}
    pinned: dict[tuple[str, bool], ModelConfig] = {}

    def pin(model: ModelConfig, is_candidate: bool = False) -> ModelConfig:
        if (key := (model.model_dump_json(), is_candidate)) not in pinned:
            model = identified_model(model, commits.get((model.path, model.revision)))
            model = _with_earlier_hash(model, known)
            old = before.get(model.name)
            if old and old.weights == model.weights:
                tokens = model.language_tokens or old.language_tokens
                model = model.model_copy(update={"language_tokens": tokens})
            else:
                model = with_language_tokens(model)
            model = _scoped(model, scope) if is_candidate else model
            pinned[key] = _continuing_model(model, known)
        return pinned[key]

    def of_stratum(stratum: Stratum) -> Stratum:
        models = {name: pin(model, is_candidate=True) for name, model in stratum.models.items()}
        judges = {name: identified_judge(j, scope, pin) for name, j in stratum.judges.items()}
        return stratum.model_copy(update={"models": models, "judges": judges})

    return {key: of_stratum(stratum) for key, stratum in strata.items()}


def identified_model(model: ModelConfig, commit: str | None = None) -> ModelConfig:
    """The model with its weights pinned, and with what else Quorum can see of it."""
    model = model.model_copy(update={"weights": commit}) if commit else resolve(model)
    origin = tokenizer_fingerprint(model)
    if model.endpoint:
        origin = model.endpoint.base_model or ""
    elif is_plug_in(model.engine):
        origin = digest(code_checksum(model.engine), model.revision, origin)
    return with_pinned_adapter(model).model_copy(update={"origin": origin})


def _with_earlier_hash(model: ModelConfig, known: Iterable[ModelConfig]) -> ModelConfig:
    """An unchanged folder keeps the hash that release 0.1.0 gave it."""
    olds = {m.weights for m in known if m.name == model.name and m.origin is None}
    for weights in olds if is_folder(model) else ():
        if holds(model.model_copy(update={"origin": None, "weights": weights})):
            return model.model_copy(update={"weights": weights})
    return model


def _scoped(model: ModelConfig, scope: str) -> ModelConfig:
    """A candidate that could have changed unseen keeps its outputs to one run."""
    if model.endpoint:
        is_fixed = is_dated_at_maker(model.endpoint)
    else:
        is_fixed = not is_plug_in(model.engine) or bool(model.path and code_checksum(model.engine))
    if is_fixed or model.revision:
        return model
    return model.model_copy(update={"scope": digest(scope, model.base_name)})


def identified_judge(
    judge: JudgeConfig,
    scope: str | None = None,
    pin: Callable[[ModelConfig], ModelConfig] = identified_model,
) -> JudgeConfig:
    """A served judge is known by its address. A user's code keeps its scores to one run."""
    is_fixed = judge.revision or evaluator_for(judge).traits.is_known_by_checksum
    known = {"origin": origin_of(judge), "scope": None if is_fixed else scope}
    judge = pinned_judge(judge, pin)
    if judge.engine_model and (code := evaluator_for(judge).checksum()):
        known["checksum"] = digest(judge.checksum, code)
    return judge.model_copy(update=known)


def origin_of(judge: JudgeConfig) -> str:
    """A hash, as an address from the environment may hold a secret."""
    address = (
        evaluator_for(judge).traits.needs_provider and not judge.revision and other_address(judge)
    )
    return digest(address) if address else ""


def _continuing_model(new: ModelConfig, earlier: Iterable[ModelConfig]) -> ModelConfig:
    """The model with the identity that it had in a resumed run, if its settings are the same.

    A plug-in engine's code may have been mended since.
    """
    for old in earlier:
        kept = new.model_copy(update=old.model_dump(include={"origin", "scope"}))
        is_mended = is_plug_in(new.engine) and new.revision == old.revision
        is_as_seen = (new.origin, bool(new.scope)) == (old.origin, bool(old.scope))
        if (old.name, old.fingerprint) == (new.name, kept.fingerprint) and (
            old.origin is None or is_mended or is_as_seen
        ):
            return kept
    return new


def continuing_judge(
    new: JudgeConfig, old: JudgeConfig, scope: str, has_judged: bool, has_batches: bool
) -> JudgeConfig:
    """The judge with the identity that it had in a resumed run, if its settings are the same.

    One that has moved keeps its verdicts, and its further ones serve no other run. A batch that is
    still to be collected can only be with the same account, wherever that is reached.
    """
    checksum = old.checksum if evaluator_for(new).can_fetch_by_checksum() else new.checksum
    kept = new.model_copy(update={"origin": old.origin, "scope": old.scope, "checksum": checksum})
    if kept.fingerprint != old.fingerprint:
        return new
    if old.origin in (None, new.origin) or has_batches:
        return kept
    return kept.model_copy(update={"scope": old.scope or scope}) if has_judged else new


def refuse_shared_revisions(strata: Iterable[Stratum]) -> None:
    """Refuses one `revision` at two addresses, as only one of them would be asked."""
    served: list[tuple[ModelConfig | JudgeConfig, Endpoint]] = []
    for stratum in strata:
        served += [(model, model.endpoint) for model in stratum.models.values() if model.endpoint]
        served += [
            (j, j) for j in stratum.judges.values() if evaluator_for(j).traits.needs_provider
        ]
    # A run that release 0.1.0 started goes on as it began.
    vouched = (pair for pair in served if pair[0].revision and pair[0].origin is not None)
    for same in grouped(vouched, lambda pair: pair[0].fingerprint).values():
        if len({other_address(endpoint) for _, endpoint in same}) > 1:
            names = listed(dict.fromkeys(author.name for author, _ in same))
            raise QuorumError(
                f"The addresses of {names} differ, but one model and one revision say that they "
                "serve the same weights. Give each address a `revision` of its own, or none."
            )


def paid_again(models: Mapping[str, ModelConfig], judges: Iterable[JudgeConfig]) -> Iterator[str]:
    """What these authors cannot take from another run, and how to avoid that."""
    vouch = "to a label that you change whenever it changes."
    for model in models.values():
        name = model.base_name
        if model.scope:
            yield (
                f"Each new run generates the outputs of {name} afresh, as it may change unseen. "
                f"To reuse them, set model.{name}.revision {vouch}"
            )
    for judge in judges:
        fix = f"set judge.{judge.name}.revision {vouch}"
        if judge.scope and not evaluator_for(judge).traits.needs_provider:
            yield f"Each new run has {judge.name} score afresh. To reuse its scores, {fix}"
        elif judge.origin:
            yield (
                f"The judge {judge.name} is known by its address, so verdicts from any other are "
                f"paid for again. To keep them when it moves, {fix}"
            )
