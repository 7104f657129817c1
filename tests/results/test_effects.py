import numpy as np
import pytest
from scipy import stats

from fmsd.results.published.tables import published_table
from fmsd.results.stats.effects import Noise, Observations, Verdict, estimate_effects, estimate_mean
from fmsd.search_spaces.contrasts import contrasts
from fmsd.search_spaces.grid import Grid

B_OVER_A = {"b": {"a": -1, "b": 1}}


def observed(resampled=None, **scores):
    """Each cell's scores by seed, with None for a run that failed."""
    runs = [(c, s, x) for c, xs in scores.items() for s, x in enumerate(xs) if x is not None]
    cells, seeds, values = zip(*runs, strict=True)
    resampled = np.zeros((2, len(runs))) if resampled is None else resampled
    return Observations(
        cells=cells, seeds=seeds, scores=np.array(values), resampled=resampled, images=100
    )


def test_table_3_as_published():
    rows = published_table("fmsd", 3)
    one_seed = Observations(
        cells=[row.candidate for row in rows],
        seeds=[0] * 8,
        scores=np.array([row.accuracies["map50"] for row in rows]),
        resampled=np.zeros((2, 8)),
        images=100,
    )
    weights = {each.term: each.weights() for each in contrasts(Grid.load("fmsd-modules"))}
    effects = estimate_effects(one_seed, weights)
    estimates = [effects[term].estimate for term in ("SR-C3k2", "CSFCN", "LSDECD")]
    assert estimates == pytest.approx([0.60, 1.15, 0.30])
    assert effects["SR-C3k2 × CSFCN"].estimate == pytest.approx((0.4 + 0.1) / 2 - (1.8 + 0.1) / 2)
    assert {(each.low, each.high, each.verdict) for each in effects.values()} == {(None,) * 3}


def test_two_rows_are_a_paired_t_test():
    a, b = [50, 55, 61, 48], [53, 57, 65, 50.5]
    effect, paired = estimate_effects(observed(a=a, b=b), B_OVER_A)["b"], stats.ttest_rel(b, a)
    assert (effect.low, effect.high) == pytest.approx(paired.confidence_interval())
    assert (effect.adjusted_p, effect.verdict) == (pytest.approx(paired.pvalue), Verdict.HELPS)
    assert estimate_effects(observed(a=b, b=a), B_OVER_A)["b"].verdict is Verdict.HURTS


def test_verdicts_are_corrected_for_their_number():
    runs = observed(a=[50, 55, 61], b=[53, 57, 65])
    alone = estimate_effects(runs, B_OVER_A)["b"]
    among_three = estimate_effects(runs, dict.fromkeys("bcd", B_OVER_A["b"]))["b"]
    assert (alone.verdict, among_three.verdict) == (Verdict.HELPS, Verdict.CANNOT_TELL)
    assert among_three.low == alone.low


def test_a_lucky_seed_that_one_cell_lost_is_not_an_effect():
    effect = estimate_effects(observed(a=[50, 51, 70], b=[51, 52.2, None]), B_OVER_A)["b"]
    assert effect.estimate == pytest.approx(1.1)
    assert estimate_effects(observed(a=[50, None], b=[None, 60]), B_OVER_A) == {}


def test_scores_that_never_vary_give_no_verdict():
    effect = estimate_effects(observed(a=[0, 0, 0], b=[0, 0, 0]), B_OVER_A)["b"]
    assert (effect.estimate, effect.low, effect.verdict) == (0, None, None)


def test_only_image_noise_that_seeds_cannot_show_is_added():
    def image_variance(resampled):
        runs = observed(resampled, a=[50, 51, 53], b=[52, 51, 55])
        return estimate_effects(runs, B_OVER_A)["b"].noise.image

    normal = np.random.default_rng(0).normal
    assert image_variance(normal(0, 5, (4000, 1)).repeat(6, 1)) == pytest.approx(0, abs=1e-9)
    assert image_variance(normal(0, 1, (4000, 6))) == pytest.approx(0, abs=0.05)
    assert image_variance(normal(0, 1, (4000, 2)).repeat(3, 1)) == pytest.approx(2, abs=0.15)


def test_the_detectable_effect_is_found_four_times_in_five():
    nine_seeds = Noise(seed=2 / 9, run_by_image=0, image=0, seed_freedom=8, images=100)
    rng, size = np.random.default_rng(0), nine_seeds.detectable(terms=1)
    trials = stats.ttest_rel(rng.normal(size, 1, (9, 5000)), rng.normal(0, 1, (9, 5000)))
    assert np.mean(trials.pvalue < 0.05) == pytest.approx(0.8, abs=0.02)


def test_a_score_from_two_seeds_gets_an_interval_about_as_wide_as_its_images_give():
    luck = np.random.default_rng(0).normal(0, 6, (500, 1))
    scores = np.array([68.0, 72.0])
    observed = Observations(
        cells=["a", "a"], seeds=[1, 2], scores=scores, resampled=scores + luck, images=50
    )
    assert 12 < estimate_mean(observed, "a").high - 70 < 15
