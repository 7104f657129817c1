import csv
from importlib.resources import files
from pathlib import Path

import pytest
from helpers import candidates
from hypothesis import assume, given, settings

from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.contrasts import contrasts
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.grid import Grid, load_grids

PUBLISHED = list(
    csv.DictReader((files("fmsd.results.published") / "tables.csv").read_text().splitlines())
)


def saved(text):
    Path("mine.yaml").write_text(text)
    return "mine.yaml"


def pair_counts(grid):
    return {contrast.term: len(contrast.comparisons) for contrast in contrasts(grid)}


def test_the_papers_grids_have_their_rows_in_their_order():
    grids = load_grids("papers")
    assert [(grid.name, grid.published.tables) for grid in grids] == [
        ("fmsd-modules", (3,)),
        ("fmsd-csfcn", (4,)),
        ("fmsd-den", (6,)),
        ("fmsd-compare", (7, 8)),
        ("scd-compare", (2, 3)),
        ("scd-modules", (4,)),
    ]
    for grid in grids:
        printed = {
            row["row"]: row["architecture"]
            for row in PUBLISHED
            if row["paper"] == grid.published.paper and int(row["table"]) in grid.published.tables
        }
        assert [(name, str(cell or "")) for name, cell in grid.rows.items()] == [*printed.items()]
        assert {row for remark in grid.remarks for row in remark.rows} <= printed.keys()


def test_effects_rest_on_the_pairs_that_differ_in_one_factor():
    assert pair_counts(Grid.load("scd-modules")) == {
        **dict.fromkeys(["Star", "Star-CAA", "LSCD", "LSDECD"], 2),
        **dict.fromkeys(["Star × LSCD", "Star-CAA × LSDECD"], 1),
    }
    den = Grid.load("fmsd-den")
    assert (len(den.rows), len(den.candidates)) == (11, 10)
    assert [n for term, n in pair_counts(den).items() if "×" not in term] == [3, 1, 2, 2, 1, 3]


def test_a_grid_without_factors_sets_each_row_against_its_baseline():
    grid = Grid.load("scd-compare")
    assert list(pair_counts(grid)) == [
        "YOLOv8n",
        "YOLOv9t",
        "YOLOv10n",
        "YOLOv12n",
        "SCD-YOLO",
        "Faster R-CNN",
        "RT-DETR",
    ]
    assert {each.weights()[Candidate(base="yolo11n")] for each in contrasts(grid)} == {-1}


def test_half_of_a_factor_makes_no_pair():
    rows = "rows: [yolo11n, yolo11n+cfc, yolo11n+cfc+sfc, yolo12n+cfc+sfc]"
    assert pair_counts(Grid.load(saved(f"factors: [cfc+sfc]\n{rows}"))) == {
        "cfc+sfc": 1,
        "yolo11n+cfc": 1,
        "yolo12n+cfc+sfc": 1,
    }


def test_a_list_may_hold_commas_and_crossing_keeps_its_comparisons():
    (grid,) = load_grids(saved("rows: [yolo11n, yolo11n+star@td4,td3+cfc]"), ["lscd"])
    assert pair_counts(grid) == {"lscd": 2, "yolo11n+star@td4,td3+cfc": 1}


def test_a_grids_recipe_lies_beside_it():
    Path("sub").mkdir()
    Path("sub/mine.yaml").write_text("base: yolo11n\nfactors: cfc\nrecipe: long.yaml")
    assert Grid.load("sub/mine.yaml").recipe == "sub/long.yaml"


@settings(max_examples=25)
@given(candidates())
def test_any_architecture_is_taken_apart(candidate):
    assume(parts := len(candidate.parts))
    (grid,) = load_grids(str(candidate))
    assert len(grid.candidates) == (2**parts if parts <= 4 else 2 + 2 * parts)
    assert (grid.candidates[0], grid.candidates[-1]) == (grid.baseline, candidate)
    assert [each.term for each in contrasts(grid) if each.kind == "factor"] == [*candidate.parts]
    for contrast in contrasts(grid):
        weights = contrast.weights()
        assert sum(weights.values()) == pytest.approx(0)
        # Were each part worth one point, each factor would be, and no interaction anything.
        worth = sum(weight * len(cell.parts) for cell, weight in weights.items())
        assert worth == pytest.approx(1 if contrast.kind == "factor" else 0)


def test_add_crosses_a_grid_and_keeps_its_recipe():
    (grid,) = load_grids("fmsd-csfcn", ["lscd"])
    assert [str(cell).endswith("+lscd") for cell in grid.candidates] == [False] * 4 + [True] * 4
    assert pair_counts(grid)["lscd"] == 4
    assert (grid.gpu_recipe, grid.is_papers_own) == ("fmsd-paper", False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows: [yolo12n, yolo12n+star@p4]", "row 'yolo12n.star@p4'.*attention stage"),
        ("rows: {plain: yolo11n, mine: }", "row 'mine'.*no architecture"),
        ("base: yolo12n\nfactors: [lscd, star@p4]", "factor 'star@p4'.*attention stage"),
        ("rows: [yolo11n, yolo11n+cfc]\nfactors: [sfc]", "factor 'sfc'.*No two rows"),
        ("rows: [yolo11n, yolo11n+cfc]\nfactors: [cfd]", "factor 'cfd'.*Unknown part"),
        ("rows: {a: yolo11n, b: yolo12n}\nbaseline: c", "Choose from: a, b"),
        ("rows: [yolo11n]\npublished: {paper: scd, tables: 9}", "Choose from: 2, 3, 4"),
        ("factors: [cfc]", "either `rows`, or a `base`"),
        ("rows: [yolo11n]\nremarks: [{rows: lost, text: a}]", "in remarks 'lost'"),
        ("row: [yolo11n]", "Did you mean 'rows'"),
        ("rows: [yolo11n, yolo11n+sr:1.0@p2]", "nothing to compare"),
    ],
)
def test_a_mistake_in_a_grid_is_named(text, message):
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        load_grids(saved(text))


@pytest.mark.parametrize(
    ("target", "added", "message"),
    [
        ("fmsd-module", [], "Did you mean 'fmsd-modules'"),
        ("fmsd-modules", ["lscd"], "row 'LSDECD'.*two heads"),
        ("fmsd-csfcn", ["cfc"], "row 'CFC'.*already has"),
        ("scd-compare", ["star@p2"], "row 'YOLOv9t'.*takes no block"),
        ("yolo11+cfc", [], "Did you mean 'yolo11n'"),
        ("yolo11n", [], "nothing to compare"),
    ],
)
def test_what_cannot_be_ablated(target, added, message):
    with pytest.raises(InputError, match=message):
        load_grids(target, added)


def test_shape_and_settings_are_factors():
    (grid,) = load_grids("yolo11n+width:0.5+levels:p2-p4+star@td2+imgsz=96")
    assert len(grid.rows) == 12  # Without its levels, there is no td2.
    assert {name: pair_counts(grid)[name] for name in grid.factors} == {
        "width:0.5": 6,
        "levels:p2-p4": 4,
        "star@td2": 4,
        "imgsz=96": 6,
    }
    with pytest.raises(InputError, match="recipe has that value already"):
        grid.without({("imgsz", "96")})
    assert len(Grid.load(saved("base: yolov8s\nfactors: [depth: 2, mosaic=0, lscd]")).rows) == 8


def test_a_factor_keeps_the_parts_that_the_recipe_does_not_have():
    grid = Grid.load(saved("base: yolo11n\nfactors: {head: lscd+mosaic=0}"))
    assert pair_counts(grid.without({("mosaic", "0")})) == {"head": 1}


@pytest.mark.parametrize("own", ["96", "128", "640"])
def test_a_setting_with_several_values_sets_each_against_the_first(own):
    factors = "{imgsz: [96, 128, 160], head: [lscd, lsdecd], mosaic: 0}"
    grid = Grid.load(saved(f"base: yolo11n\nfactors: {factors}")).without({("imgsz", own)})
    counts = pair_counts(grid)
    assert (len(grid.candidates), grid.is_ticked) == (18, True)
    assert {term: n for term, n in counts.items() if "×" not in term} == {
        **dict.fromkeys(["imgsz=128", "imgsz=160", "lscd", "lsdecd"], 6),
        "mosaic=0": 9,
    }
    assert (counts["imgsz=128 × lscd"], "imgsz=128 × imgsz=160" in counts) == (2, False)
    sizes = [
        [cell.option("imgsz") or own for cell in pair] for pair in grid.pairs("imgsz=128").items()
    ]
    assert sizes == [["96", "128"]] * 6
