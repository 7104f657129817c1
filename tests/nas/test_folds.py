from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import a_protocol, a_run, fmsd, fmsd_json, on, pretend_run, pretend_timed
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.data.splits.folds import defective_parts, folds_of
from fmsd.nas.preparation import prepare_experiment
from fmsd.results.analysis.leaderboard import leaderboard
from fmsd.results.analysis.report_data import ReportData
from fmsd.results.analysis.selection import find_best
from fmsd.results.stats.effects import estimate_over_folds
from fmsd.results.stats.seed_noise import SeedNoise
from fmsd.results.store.records import Split, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.settings import Metric

WORKSPACE = Workspace(Path("fmsd-runs"))


def shots_of(parts):
    """Each part is a label, or None if it is good, and its number of shots. Every tenth tests."""
    samples, subsets, groups = [], {}, []
    for number, (label, shots) in enumerate(parts):
        groups.append(keys := [f"{number}.{shot}" for shot in range(shots)])
        for key in keys:
            picture = Picture(name=key, digest=key, width=9, height=9, decode=None)
            samples.append(Sample(picture, () if label is None else (Box(label, 0, 0, 5, 5),)))
            subsets[key] = {0: Subset.TEST, 1: Subset.VAL}.get(number % 10, Subset.TRAIN)
    dataset = Dataset(name="parts", source="", classes=tuple("abc"), samples=tuple(samples))
    return dataset, Split(subsets=subsets, groups=[each for each in groups if each[1:]])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from([None, 1, 2]), st.integers(1, 4)), max_size=60),
    st.integers(2, 6),
)
def test_every_part_validates_once_and_whole_and_no_test_image_moves(parts, count):
    dataset, split = shots_of([(0, 1)] * 40 + parts)
    folds = folds_of(dataset, split, count)
    validated = Counter(key for fold in folds for key in fold.digests(Subset.VAL))
    assert validated == Counter(split.digests(Subset.TRAIN) | split.digests(Subset.VAL))
    for fold in folds:
        assert fold.digests(Subset.TEST) == split.digests(Subset.TEST)
        assert all(len({fold.subsets[key] for key in group}) == 1 for group in split.groups)
        singles = sum(s.boxes[0].label == 0 for s in dataset.on(fold, Subset.VAL) if s.boxes)
        assert singles == pytest.approx(36 / count, abs=3)


def test_too_few_parts_for_the_folds_are_refused():
    dataset, split = shots_of([(0, 6)] * 4 + [(None, 1)] * 30)
    assert defective_parts(dataset, split, Subset.VAL) == 1
    with pytest.raises(InputError, match="only 3 different defective parts"):
        folds_of(dataset, split, 4)


def test_seeds_of_one_fold_count_once_and_a_lost_fold_widens_the_interval():
    gains = [1.0, 2.0, 4.0, 3.0, 2.0, 6.0]
    scores = {"a": dict.fromkeys(range(6), 50.0), "b": dict(enumerate(np.add(gains, 50)))}
    (effect,) = estimate_over_folds(scores, 3, {"b": {"b": 1, "a": -1}}).values()
    margin = stats.t.ppf(0.975, 2) * np.sqrt(np.var([2, 2, 5], ddof=1) * (1 / 3 + 1 / 2))
    assert effect.interval == pytest.approx((3 - margin, 3 + margin))
    scores["a"] = {0: 50.0, 2: 50.0}
    (fewer,) = estimate_over_folds(scores, 3, {"b": {"b": 1, "a": -1}}).values()
    assert fewer.estimate == 2.5
    assert fewer.high - fewer.low > 2 * margin


def test_a_front_counts_only_the_folds_that_its_rows_share():
    protocol = a_protocol(folds=3)
    with WORKSPACE.writing():
        for name, seed, score in [("yolo11n", 0, 50), ("yolo12n", 0, 40), ("yolo12n", 1, 90)]:
            WORKSPACE.ledger.save(a_run(protocol, name, score, seed=seed))
    board = leaderboard(WORKSPACE.ledger, protocol, Metric.MAP50)
    assert [each.accuracy for each in board.entries] == [50, 40]


def test_a_hard_fold_is_no_noise_between_rows():
    scores = np.array([[50.0, 52, 49], [55, 56, 56]])
    noise = SeedNoise.over_folds(np.add(scores, [0, -30, 20]).tolist(), 3)
    by_seed = {row: dict(enumerate(own)) for row, own in enumerate(scores)}
    (effect,) = estimate_over_folds(by_seed, 3, {"lead": {1: 1, 0: -1}}).values()
    assert noise.interval(effect.estimate, 3, 3) == pytest.approx(effect.interval)
    assert SeedNoise.over_folds(scores[:1].tolist(), 3) is None


def test_a_report_compares_runs_of_one_fold_although_the_leader_has_more(tiny):
    folded = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", changes=["folds=3"])
    WORKSPACE.root.mkdir()
    for name, seed, share in [("yolo11n", 0, 0.5), ("yolo12n", 0, 0.6), ("yolo12n", 1, 0.9)]:
        shares = dict.fromkeys([Subset.VAL, Subset.TEST], share)
        pretend_run(folded, name, seed, shares, np.random.default_rng(0))
    data = ReportData.of(WORKSPACE, folded.protocol, Metric.MAP50)
    for names in ([], ["yolo11n", "yolo12n"], ["yolo12n", "yolo11n"]):
        assert [each.run.seed for each in data.compared(names)] == [0, 0]
    for candidate, interval in data.intervals(data.leaderboard.entries).items():
        assert np.mean(interval) == pytest.approx(data.entries[candidate].accuracy)


def test_ablate_cross_validates_and_leaves_best_as_it_was(tiny):
    plain = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", device="cpu")
    folded, rng = plain.with_settings(folds=5), np.random.default_rng(0)
    WORKSPACE.root.mkdir()
    pretend_run(plain, "yolo11n", 0, dict.fromkeys([Subset.VAL, Subset.TEST], 0.3), rng)
    for name, share in {"yolo11n": 0.5, "yolo11n+cfc": 0.8}.items():
        for seed in range(5):
            pretend_run(folded, name, seed, dict.fromkeys([Subset.VAL, Subset.TEST], share), rng)
        pretend_timed(folded, {name: 100})
    command = ["ablate", "yolo11n+cfc", *on(tiny), "--folds", 5]
    found = fmsd_json(*command)
    assert [each["verdict"] for each in found["effects"]] == ["helps"]
    assert "cross-validation, mean ± SD over 5 folds" in found["notes"][0]
    assert find_best(WORKSPACE).protocol.key == plain.protocol.key
    assert "with 2 seeds for each fold" in " ".join(fmsd_json(*command, "--test")["notes"])
    planned = fmsd_json(*command, "--seeds", 2, "--dry-run")["rows"]
    assert Counter(each["cached"] for each in planned) == {True: 10, False: 10}
    papers = fmsd_json("ablate", "fmsd-csfcn", *on(tiny), "--folds", 2, "--dry-run")
    assert len(papers["rows"]) == 8


def test_other_groups_make_other_runs_although_the_split_is_the_same(tiny):
    one = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", changes=["folds=2"])
    apart = [min(each.digests(Subset.VAL) & one.split.digests(Subset.TRAIN)) for each in one.folds]
    other, name = replace(one, split=replace(one.split, groups=[apart])), Candidate.parse("yolo11n")
    assert one.protocol.split == other.protocol.split
    assert one.protocol.run_id(name, 0) != other.protocol.run_id(name, 0)


def test_a_run_validates_on_its_own_fold_and_counts_as_having_seen_the_others(tiny):
    options = [*on(tiny), "--set", "epochs=1"]
    (row,) = fmsd_json("train", "yolo11n", *options, "--set", "folds=3", "--seed", 4)["rows"]
    folds = prepare_experiment(WORKSPACE, data=str(tiny), changes=["folds=3"]).folds
    scored = WORKSPACE.read_evaluation(WORKSPACE.ledger.run(row["id"]), Subset.VAL)
    assert set(scored.image_digests) == folds[1].digests(Subset.VAL)
    refusal = fmsd("train", "yolo11n", *options, "--weights", row["id"], status=2)
    assert "has trained on 2 of the images" in " ".join(refusal.stderr.split())


def test_folds_refuse_the_weights_of_a_run_that_has_learnt_their_images(trained):
    command = ["ablate", "yolo11n+cfc", *on(trained), "--folds", 3, "--dry-run"]
    refusal = fmsd(*command, "--weights", find_best(WORKSPACE).run.id, status=2)
    assert "has trained on 192 of the images" in " ".join(refusal.stderr.split())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["search", "--set", "folds=3"], "A search takes no folds"),
        (["train", "yolo11n", "--set", "folds=1"], "One fold would leave nothing"),
        (["train", "yolo11n+folds=3"], "all the rows of a table share"),
    ],
)
def test_folds_where_they_make_no_sense_are_refused(tiny, command, words):
    assert words in " ".join(fmsd(*command, *on(tiny), status=2).stderr.split())
