"""Fetches a run's weights and data sets into the cache at HF_HOME. It needs no GPU.

    ray job submit --working-dir . -- python jobs/download.py experiment=flores

It takes the same overrides as `quorum run`.
"""

import sys
from collections.abc import Sequence

from quorum.compose import compose
from quorum.config.model import ModelConfig, judge_model
from quorum.config.run import RunConfig
from quorum.core.errors import QuorumError, unknown
from quorum.core.resources import shipped
from quorum.generation.weights import adapter_folders, resolve, weights_folder, with_pinned_adapter
from quorum.pipeline.workload import load_workload


def models_of(jobs: Sequence[RunConfig]) -> list[ModelConfig]:
    for job in jobs:
        for name in (*(job.model_names or ()), *job.anchors):
            # With a file, it may be a system whose outputs are there.
            if name not in job.models and job.dataset.name != "file":
                raise unknown("model", name, shipped("model"))
    models = [model for job in jobs for model in job.models.values()]
    models += [judge_model(j) for job in jobs for j in job.judges.values() if j.engine_model]
    # A sweep names most models in every job.
    return list({model.model_dump_json(): model for model in models}.values())


def fetch_data(jobs: Sequence[RunConfig]) -> list[str]:
    """Loading a data set leaves it in the cache. Returns why any language was not loaded."""
    if not jobs:
        return []
    try:
        workload = load_workload(jobs)
    except QuorumError as error:
        return [str(error)]
    print(f"Data: {', '.join(workload.directions)}")
    return list(dict.fromkeys(workload.unloaded.values()))


def main(arguments: Sequence[str]) -> int:
    """0 if all were fetched, 1 if any was not, and 2 on bad input."""
    if {"-h", "--help"} & set(arguments):
        print(__doc__)
        return 0
    try:
        models = models_of(jobs := compose(arguments))
    except QuorumError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    status = 0
    for model in models:
        try:
            where = weights_folder(resolve(model)) if model.path else "no weights to fetch"
            if model.path:
                adapter_folders(with_pinned_adapter(model))
            print(f"{model.name}: {where}", flush=True)
        except (QuorumError, OSError) as error:
            print(f"Error: {model.name}: {error}", file=sys.stderr)
            status = 1
    for problem in fetch_data([job for job in jobs if job.dataset.id]):
        print(f"Error: {problem}", file=sys.stderr)
        status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
