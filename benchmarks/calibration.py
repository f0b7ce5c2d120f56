"""Whether calibration tells good judges from bad, and whether corrected intervals hold.

    python -m benchmarks.calibration

The parts on recorded data need QUORUM_TEST_DATA. Every figure but the last is seeded.
"""

import os
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np

from quorum.analysis.calibration.assess import assess
from quorum.annotate.importing import import_labels
from quorum.annotate.label_rows import ImportOptions
from quorum.core.languages import EUROPEAN
from quorum.replay.run import load_run
from quorum.stats.agreement import cohen_kappa
from tests.support import labelling
from tests.support.runs import stored_run

SEEDS = 4000
SEEDS_PER_RECORDED_PAIR = 500


def summarise(trials):
    """From (truth, corrected, labels alone): coverage, mean width, and the ratio of widths."""
    truth = np.array([trial[0] for trial in trials])
    bounds = np.array([[(r.ci_low, r.ci_high) for r in trial[1:]] for trial in trials])
    held = (bounds[:, 0, 0] <= truth) & (truth <= bounds[:, 0, 1])
    width, alone = np.ptp(bounds, axis=2).mean(axis=0)
    return held.mean(), width, width / alone


def print_row(name, coverage, width, ratio, note=""):
    print(f"  {name:44} holds {coverage:.1%}  width {width:.3f}  {ratio:.2f} of labels alone{note}")


def simulated_judges():
    print("50 labels, simulated judges on 400 items")
    for name, rate, copies, bias, seen in [
        ("good", 0.5, 0.85, 0, 400),
        ("good, biased by 20 points", 0.45, 0.85, 0.2, 400),
        ("good, biased by 20 points, stopped at 160", 0.45, 0.85, 0.2, 160),
        ("good, one model far ahead", 0.87, 0.85, 0, 400),
        ("useless", 0.5, 0, 0, 400),
        ("useless, biased by 20 points", 0.45, 0, 0.2, 400),
    ]:
        rng, trials = np.random.default_rng(0), []
        for _ in range(SEEDS):
            human, judge = labelling.simulated_pair(rng, 400, rate, copies, bias)
            judge[seen:] = np.nan
            trials.append((rate, *labelling.draw_and_correct(rng, human, judge)))
        print_row(name, *summarise(trials))


def kappa_intervals():
    print("The kappa's interval, on 40 items with 5 pairs each that mostly share their errors")
    for kappa in (0.2, 0.5, 0.8):
        rng, items, held = np.random.default_rng(0), np.arange(40).repeat(5), []
        for _ in range(SEEDS):
            people = rng.random(200) < 0.5
            luck = np.where(rng.random(200) < 0.8, rng.random(40)[items], rng.random(200))
            judge = people ^ (luck < (1 - kappa) / 2)
            found = cohen_kappa(judge, people, items), cohen_kappa(judge, people)
            held.append([estimate.ci_low <= kappa <= estimate.ci_high for estimate in found])
        clustered, naive = np.mean(held, axis=0)
        print(f"  kappa {kappa}: holds {clustered:.1%}; ignoring the items, {naive:.1%}")


def recorded_judges(data, folder):
    print("WMT22 en-de: 200 rated items, 36 pairs of systems")
    store = labelling.wmt22_run(folder, data)
    import_labels(store, data / "mt" / "wmt22_en-de" / "human_ratings.csv", ImportOptions())
    for row in labelling.assessed(store).judges:
        print(
            f"  {row.provider}: agreement {row.agreement:.3f}, kappa {row.kappa:.3f} "
            f"[{row.kappa_ci_low:.3f}, {row.kappa_ci_high:.3f}] on {row.n_kappa_items} items, "
            f"{row.reading}"
        )
    systems = sorted({system for _, system in labelling.wmt22(data)[1]["human"]})
    for judge in ("gpt-4", "curie"):
        rng, by_pair = np.random.default_rng(0), []
        for pair in combinations(systems, 2):
            human, judged, same = labelling.wmt22_pair(data, judge, *pair)
            draws = range(SEEDS_PER_RECORDED_PAIR)
            rates = [labelling.draw_and_correct(rng, human, judged, same) for _ in draws]
            by_pair.append(summarise([(human.mean(), *both) for both in rates]))
        worst = f"; worst pair holds {min(by_pair)[0]:.1%}"
        print_row(f"50 labels, corrected with {judge}", *np.mean(by_pair, axis=0), worst)


def time_in_a_report(folder):
    outputs = labelling.graded(150, models="abcdef")
    store = stored_run(
        folder,
        {language.name: outputs for language in EUROPEAN},
        dict.fromkeys("xyz", labelling.sound),
        stop=labelling.EVERY_ITEM,
    )
    start = time.process_time()
    view = load_run(store)
    loaded = time.process_time()
    assess(view)
    seconds = time.process_time() - loaded
    print(
        f"Assessing 390 comparisons of 150 items and 46,800 scores: {seconds:.2f} s, "
        f"{seconds / (loaded - start):.2f} of the time to load them"
    )


def main():
    simulated_judges()
    kappa_intervals()
    with tempfile.TemporaryDirectory() as folder:
        if data := os.environ.get("QUORUM_TEST_DATA"):
            recorded_judges(Path(data), Path(folder) / "recorded")
        time_in_a_report(Path(folder) / "large")


if __name__ == "__main__":
    main()
