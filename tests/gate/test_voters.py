from quorum.config.judge import JudgeConfig
from quorum.gate.runs.gating import gate_run
from tests.calibration.test_by_language import LANGUAGES, good_in, labelled_run
from tests.support.labelling import quality
from tests.support.runs import by_score


def test_a_metric_that_agrees_with_people_does_not_silence_the_panel(tmp_path):
    judges = {name: good_in(language) for name, language in LANGUAGES.items()}
    judges[JudgeConfig(name="chrf", provider="chrf", model="chrf")] = by_score(
        lambda _, text: quality(text)
    )
    pool = gate_run(labelled_run(tmp_path, judges), "omega").matchups[-1]
    (metric,) = (reading for reading in pool.readings if reading.is_metric)
    assert metric.kappa == 1
    assert [reading.judge for reading in pool.readings if reading.counts] == ["panel"]
