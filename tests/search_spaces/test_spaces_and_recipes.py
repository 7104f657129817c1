import random
from itertools import islice
from pathlib import Path

import pytest
from helpers import a_profile, a_space_of_everything, candidates
from hypothesis import given
from hypothesis import strategies as st

from fmsd.results.published.tables import paper_name, papers_configurations
from fmsd.results.store.keys import training_key
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.recipe import Recipe, read_changes
from fmsd.search_spaces.space import Space


def saved(text, encoding="utf-8"):
    Path("mine.yaml").write_bytes(text.encode(encoding))
    return "mine.yaml"


@pytest.mark.parametrize(
    ("name", "size", "papers"),
    [
        ("den", 27, 13),
        ("placement", 4**8 + 4**6, 9),
        ("csfcn", 8, 7),
        ("head", 6, 7),
        ("full", (6**8 + 6**6) * 12, 4),
    ],
)
def test_built_in_spaces(name, size, papers):
    space = Space.load(name)
    assert space.size == size
    names = [paper_name(each) for each in papers_configurations(space)]
    assert names[:4] == ["FMSD-YOLO12", "SCD-YOLO", "YOLOv12n", "YOLOv11n"]
    assert len(names) == papers
    assert all(names)


@given(candidates())
def test_an_architectures_choices_draw_it_again(candidate):
    full = Space.load("full")
    answers = full.answers(candidate)
    assert candidate in full
    assert full.draw(lambda decision, _: answers[decision]) == candidate


@pytest.mark.parametrize("name", ["yolo11n", "yolo12n-turbo+sr:0.8@p2", "fmsd-yolo12", "yolov8n"])
def test_what_lies_outside_den(name):
    assert Candidate.parse(name) not in Space.load("den")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_space_counts_networks_and_not_spellings(encoding):
    text = (
        "base: [yolo11n, yolo12n]\r\nstages:\r\n  p4: [plain, sr:1.0, Star]\r\ncfc: [on, off]\r\n"
    )
    space, rng = Space.load(saved(text, encoding)), random.Random(0)
    drawn = {space.draw(lambda _, options: rng.choice(options)) for _ in range(100)}
    assert space.size == len(drawn) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: yolo11n\nheads: [lscd]", "Did you mean 'head'"),
        ("base: yolo11n\nhead: [lsdcd]", "stock, lscd, lsdecd"),
        ("base: yolo11n\nstages: {p9: [star]}", "Unknown stage 'p9'"),
        ("base: yolo12n\nstages: {p4: [star]}", "attention stage"),
        ("base: yolo11n\nstages: {p2: []}", "stages.p2"),
        ("base: yolo11n\nstages:\n  p2: star\n  p2: sr", "line 4: found duplicate key"),
        ("base: yolov7n", "yolo11n, yolo11s"),
        ("base: yolo11n\nconf: [0.1, 0.2]", "scoring rule"),
        ("base: yolo11n\nwidth: [0.5, 9]", "width: '9' is no width"),
        ("base: yolo11n\nstages: {td2: star}", "no stage td2"),
        ("base: yolo11n\nlevels: [p4, p3-p4]\nfixed: sfc", "fixed: sfc needs 2 levels"),
        ("cfc: true", "base: Field required"),
        ("base: [yolo11n\n", "line 2"),
        ("", "key: value"),
    ],
)
def test_a_mistake_in_a_space_is_named(text, message):
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        Space.load(saved(text))


def test_the_papers_recipes_hold_their_protocols():
    fmsd, scd = Recipe.load("fmsd-paper"), Recipe.load("scd-paper")
    for recipe in (fmsd, scd):
        assert (recipe.imgsz, recipe.epochs, recipe.optimizer, recipe.lr0) == (
            640,
            300,
            "SGD",
            0.01,
        )
    assert (fmsd.batch, fmsd.patience, fmsd.close_mosaic) == (16, 50, 0)
    assert (scd.batch, scd.patience, scd.best_by) == (32, 0, "map50")


@pytest.mark.parametrize(
    ("name", "key"), [("fmsd-paper", "8ff47e55dc44"), ("scd-paper", "035643abdc5c")]
)
def test_the_papers_recipes_resolve_as_in_the_first_release_whatever_the_data(name, key):
    settings = Recipe.load(name).resolve(a_profile(aspect=4, small_defect=0.001, training_images=9))
    assert training_key("data", "split", settings, "fp32", 1, ()) == key


def test_settings_read_as_people_type_them():
    recipe = Recipe.load(saved("lr0: 1e-3\noptimizer: adamw")).resolve(
        a_profile(), ["cos_lr=True", " lrf = .1"]
    )
    assert (recipe.lr0, recipe.optimizer, recipe.cos_lr, recipe.lrf) == (0.001, "AdamW", True, 0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("epoch=3", "Did you mean 'epochs'"),
        ("epochs", "KEY=VALUE"),
        ("epochs=0", "greater than or equal to 1"),
        ("imgsz=100", "multiple of 32"),
        ("lr0=nan", "finite"),
        ("optimizer=auto", "'SGD', 'AdamW' or 'Muon'"),
        ("iou=best", "iou"),
    ],
)
def test_a_bad_setting_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_changes([change])


def a_space(text):
    Path("space.yaml").write_text(text, encoding="utf-8-sig")
    return Space.load("space.yaml")


def test_ranges_ties_and_fixed_parts():
    space = a_space(
        "base: YOLO11n, yolo12n\r\nfixed: [cfc, star@td3,bu4, lscd]\r\n"
        "sfc: [off, on]\r\nstages:\r\n"
        "  P2, p3, p4:\r\n    sr: {from: 0.7, to: 1.3, step: 0.1}\r\n  after-p5: [none, star]\r\n"
        "  bu5: [sr: 0.9, sr:0.90]"
    )
    assert space.size == 2 * 2 * 7 * 2
    rest = "+star@td3,bu4+sr@bu5+cfc+lscd"
    assert Candidate.parse(f"yolo11n+sr:1.3@p2,p3,p4+star@after-p5{rest}") in space
    assert Candidate.parse(f"yolo12n+sr:0.7@p2,p3{rest}") in space
    for outside in ("sr:0.7@p2", "sr:1.4@p2,p3", "star@after-p4"):
        assert Candidate.parse(f"yolo12n+{outside}{rest}") not in space


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stages: {p2: {sr: {from: 1, to: 2, stp: 1}}}", "stages.p2: .*Did you mean 'step'"),
        ("stages: {p2: {sr: {from: 1, to: 2, step: 1e-9}}}", "stages.p2: .*at most 200 steps"),
        ("stages: {after_p5: star}", "stages.after_p5: .*Did you mean 'after-p5'"),
        ("stages: {p2: star, 'p2,p3': sr}", "p2 stands under two keys"),
        ("stages: {p2: {sr: {from: 1, to: 2, step: 0.3}}}", "do not end at 2"),
        ("stages: [p2]", "one line for each"),
        ("fixed: lscd\nhead: stock", "fixed: head is a choice too"),
        ("stages: {p2: [plain, stra]}", "stages.p2: Unknown block 'stra'. Did you mean 'star'"),
    ],
)
def test_a_mistake_in_a_space_is_refused_by_its_key(text, cause):
    with pytest.raises(InputError, match=cause):
        a_space(f"base: yolo11n\n{text}")


def test_max_det_leaves_room_for_the_most_crowded_image_unless_it_is_set():
    def max_det(boxes, *changes):
        return Recipe.load("quick").resolve(a_profile(most_boxes=boxes), changes).max_det

    assert [max_det(9), max_det(441), max_det(441, "max_det=300")] == [300, 882, 300]


def test_shape_and_settings_are_choices_of_a_space():
    space = a_space(
        "base: [yolo11n, yolov8s]\nwidth: {from: 0.5, to: 1, step: 0.25}\nlevels: [p3-p5, p2-p3]\n"
        "stages: {td2: [plain, star]}\nimgsz: [64, 96]\nsettings: {optimizer: [sgd, AdamW]}\n"
        "fixed: [depth: 2, mosaic=0]"
    )
    assert space.size == len(set(space)) == 2 * 3 * (1 + 2) * 2 * 2
    name = "yolov8s+width:0.75+depth:2+levels:p2-p3+star@td2+imgsz=96+mosaic=0+optimizer=SGD"
    assert Candidate.parse(name) in space
    assert space.graphs.size == space.size / 2
    assert Candidate.parse(name.replace("+imgsz=96", "")) in space.without({("imgsz", "64")})


@given(candidates(everything := a_space_of_everything()), st.randoms(use_true_random=True))
def test_a_neighbour_is_another_candidate_of_the_space(candidate, rng):
    assert candidate in everything
    for neighbour in islice(everything.neighbours(candidate, rng), 3):
        assert neighbour in everything and neighbour != candidate


def test_a_space_holds_a_network_once_where_two_depths_build_it():
    space = Space.of({"base": ["yolo11n", "yolov8n"], "depth": [2, 0.5, 1]})
    names = ["yolo11n+depth:2", "yolo11n", "yolov8n+depth:2", "yolov8n+depth:0.5", "yolov8n"]
    assert (list(map(str, space)), space.size) == (names, 5)
    assert all(candidate in space for candidate in space)
