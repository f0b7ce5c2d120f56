from itertools import product

import numpy as np
import pytest

from quorum.config.stop import StopConfig
from quorum.stats.boundaries import anytime_z, critical_z, exact_errors, normal_errors
from quorum.stats.wilson import tally
from quorum.stopping.rule import StopRule
from quorum.stopping.schedule import schedule_of
from tests.support.simulation import Trial, stratum

OTHER_TIE_RATES = (0, 0.01, 0.15, 0.35, 0.45, 0.65, 0.85)


@pytest.mark.parametrize(("looks", "z"), [(1, 1.96), (2, 2.178), (5, 2.413), (10, 2.555)])
def test_the_normal_sum_reproduces_pococks_table(looks, z):
    assert normal_errors(range(20, 20 * looks + 1, 20), z).sum() == pytest.approx(0.05, abs=5e-4)


def test_the_exact_sum_matches_a_count_of_all_paths():
    chance = {0: 0.35, 0.5: 0.3, 1: 0.35}
    expected = 0
    for path in product(chance, repeat=7):
        intervals = [tally(np.array(path[:n], float)).interval(1.5) for n in (3, 5, 7)]
        if any(interval and interval.excludes(0.5) for interval in intervals):
            expected += np.prod([chance[outcome] for outcome in path])
    assert exact_errors((3, 5, 7), 1.5, [0.3]) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("cap", "look"), [(4, 20), (16, 20), (50, 1), (150, 20), (240, 40), (200, 200)]
)
def test_the_error_holds_at_any_tie_rate(cap, look):
    looks = (*range(look, cap, look), cap)
    assert exact_errors(looks, critical_z(looks, 0.05), OTHER_TIE_RATES).max() <= 0.05


def test_the_anytime_value_holds_when_every_item_is_a_look():
    assert 0.03 < exact_errors(range(1, 61), anytime_z(60, 0.05)).max() <= 0.05


def test_raised_caps_share_one_error_rate():
    schedule = schedule_of(
        StopRule, StopConfig(rule="decide", cap=150, earlier_caps=(50, 90)), 1000
    )
    spent = sum(
        exact_errors([n for n in schedule.looks if start < n <= cap], schedule.z(cap))
        for start, cap in ((0, 50), (50, 90), (90, 150))
    )
    assert 0.04 < spent.max() <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.5, 0.7, 0.9])
def test_the_corrected_rate_is_unbiased_over_all_paths(rate):
    trial = Trial(stratum(12, rule="decide", look=4, alpha=0.3))
    raw = corrected = 0
    for path in product((0.0, 1.0), repeat=12):
        part, chance = trial.one(np.array(path)), rate ** sum(path) * (1 - rate) ** (12 - sum(path))
        raw += chance * part.counts.win_rate
        corrected += chance * (
            part.correction.unbiased if part.correction else part.counts.win_rate
        )
    assert corrected == pytest.approx(rate, abs=1e-12)
    assert rate == 0.5 or raw > rate + 0.005


def test_a_cap_can_be_raised_any_number_of_times():
    stop = StopConfig(rule="decide", cap=161, earlier_caps=tuple(range(100, 161)))
    schedule = schedule_of(StopRule, stop, 1000)
    assert 4.5 < schedule.final_z(161) < schedule.unplanned_z(161) < 7
