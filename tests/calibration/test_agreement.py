import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from quorum.stats.agreement import adjacent_agreement, agreement, cohen_kappa, proportion

ratings = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=2, max_size=60)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
@given(ratings.filter(lambda rows: len({score for row in rows for score in row}) > 1))
def test_kappa_matches_scikit_learn_and_lies_in_its_interval(weights, rows):
    a, b = zip(*rows, strict=True)
    kappa = cohen_kappa(a, b, weights=weights)
    expected = cohen_kappa_score(a, b, labels=[1, 2, 3, 4, 5], weights=weights)
    assert kappa.value == pytest.approx(expected, abs=1e-9)
    assert -1 <= kappa.ci_low <= kappa.value <= kappa.ci_high <= 1


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_large_sample_interval_matches_statsmodels(weights):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 5, 4000)
    b = np.where(rng.random(4000) < 0.6, a, rng.integers(1, 5, 4000))
    expected = cohens_kappa(np.histogram2d(a, b, bins=5)[0], wt=weights)
    kappa = cohen_kappa(a, b, weights=weights)
    assert (kappa.ci_low, kappa.ci_high) == pytest.approx(
        (expected.kappa_low, expected.kappa_upp), abs=0.002
    )


def test_a_share_of_independent_items_gets_wilsons_interval():
    share = proportion([True] * 300 + [False] * 100)
    expected = proportion_confint(300, 400, method="wilson")
    assert (share.ci_low, share.ci_high) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("weights", [None, "quadratic"])
@pytest.mark.parametrize("people", [[5, 5, 4, 5, 2, 5], [5] * 6])
def test_a_constant_judge_has_kappa_zero(people, weights):
    assert cohen_kappa([5] * 6, people, weights=weights).value == 0


def test_repeating_each_item_does_not_narrow_the_interval():
    rng = np.random.default_rng(1)
    a, b = rng.integers(0, 2, (2, 40))
    for measure in (cohen_kappa, agreement):
        once = measure(a, b)
        repeated = measure(a.repeat(9), b.repeat(9), np.arange(40).repeat(9))
        assert (repeated.ci_low, repeated.ci_high) == pytest.approx((once.ci_low, once.ci_high))
        assert (repeated.n, repeated.n_items) == (360, 40)


def test_perfect_agreement_on_few_items_proves_little():
    assert cohen_kappa(["a", "b", "a", "b", "a", "b"], ["a", "b", "a", "b", "a", "b"]).ci_low < 0.4


def test_exact_and_adjacent_agreement():
    judge, people = [5, 4, 3, 1], [5, 5, 1, 2]
    assert agreement(judge, people).value == 0.25
    assert adjacent_agreement(judge, people).value == 0.75


def test_nothing_to_compare_gives_no_number():
    assert cohen_kappa([], []) is agreement([], []) is adjacent_agreement([], []) is None
