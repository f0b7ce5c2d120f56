"""A scale with one end, such as MQM's, bounds an interval there and changes nothing else."""

import math

import numpy as np
from pydantic import TypeAdapter

from quorum.evaluators.mqm import MqmEvaluator
from quorum.stats import means
from quorum.tables.declarations import Traits

SCALE = MqmEvaluator.traits.main_measure.scale


def series(*values):
    items = np.arange(len(values))
    return means.by_item(items, np.array(values, float), items)


def test_a_mean_mqm_scores_interval_ends_at_zero():
    scores = [series(*[0] * 19, -25, *[math.nan] * 10)]
    free, bounded = means.mean(scores), means.mean(scores, SCALE, max_missing=0.1)
    assert free.ci_high > 0
    assert bounded.interval == (free.ci_low, 0)


def test_a_difference_on_an_open_scale_has_no_bound():
    for ours in (series(0, 0, 0, -5), series(0, 0, 0, 0)):
        pair = [(ours, series(-1, -1, -1, -1))]
        free, found = means.paired_difference(pair), means.paired_difference(pair, SCALE)
        assert (found.interval, found.p_value) == (free.interval, free.p_value)


def test_an_open_end_is_null_in_json():
    adapter = TypeAdapter(Traits)
    written = adapter.dump_json(MqmEvaluator.traits)
    assert b'"scale":[null,0' in written
    assert adapter.validate_json(written) == MqmEvaluator.traits
