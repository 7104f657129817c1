import csv
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from folders import write_voc
from helpers import fmsd, fmsd_json, on, pretend_run, pretend_timed

from fmsd.cli.render.console import stdout
from fmsd.cli.views.grid import grid_table
from fmsd.nas.data.synthetic import generate
from fmsd.nas.gpus.health import Gpu
from fmsd.nas.models import hub
from fmsd.nas.preparation import prepare_experiment
from fmsd.results.analysis.ablation import Ablation
from fmsd.results.store.records import GridRecord, Status, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.grid import Grid, load_grids
from fmsd.search_spaces.settings import Metric

WORKSPACE = Workspace(Path("fmsd-runs"))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    dataset = replace(generate(20), classes=("[a]_1", "50% & #2", r"\x|<y>"))
    return write_voc(dataset, tmp_path_factory.mktemp("data") / "my_steel #1")


@pytest.fixture(autouse=True)
def _made_up_hub(monkeypatch):
    """Its cache is empty, until a download brings a file that only a run's id reads."""
    weights = Path("weights.safetensors")
    monkeypatch.setattr(hub, "cached", lambda _: weights if weights.exists() else None)
    monkeypatch.setattr(hub, "download", lambda _: weights.touch() or weights)


def pretend_trained(data, target, seeds=3):
    """CFC is worth 30 points on validation and costs 30 on test; nothing else matters."""
    experiment = prepare_experiment(WORKSPACE, data=str(data), recipe="smoke", device="cpu")
    WORKSPACE.root.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    cells = list(dict.fromkeys(cell for grid in load_grids(target) for cell in grid.candidates))
    experiment = experiment.ready_for(cells, dry_run=False, tell=print)
    for cell in cells:
        for seed in range(seeds):
            shares = {
                Subset.VAL: 0.5 + 0.3 * cell.has("cfc"),
                Subset.TEST: 0.5 - 0.3 * cell.has("cfc"),
            }
            pretend_run(
                experiment, cell, seed, shares, rng, params=2_500_000 + 10**5 * cell.has("sfc")
            )
        pretend_timed(experiment, {str(cell): 100})
    return experiment


def verdicts(printed):
    return {effect["term"]: effect["verdict"] for effect in printed["effects"]}


def test_a_papers_grid_reports_on_test_beside_the_published_figures(tiny):
    experiment = pretend_trained(tiny, "fmsd-csfcn")
    printed = fmsd_json("ablate", "fmsd-csfcn", *on(tiny))
    rows = printed["rows"]
    assert [row["published_map50"] for row in rows] == [84.0, 84.9, 84.9, 85.5]
    scores = [run.test.map50 for run in experiment.runs()[3:6]]
    assert rows[1]["seeds"] == 3
    assert rows[1]["test_map50"] == pytest.approx(np.mean(scores))
    assert rows[1]["test_map50_sd"] == pytest.approx(np.std(scores, ddof=1))
    assert rows[1]["difference"] == pytest.approx(np.mean(scores) - rows[0]["test_map50"])
    assert verdicts(printed) == {"CFC": "hurts", "SFC": "can't tell", "CFC × SFC": "can't tell"}
    assert printed["effects"][0]["low"] < -30 < printed["effects"][0]["high"]


def test_a_users_grid_keeps_to_validation_until_told(tiny):
    pretend_trained(tiny, "yolo12n-turbo+cfc+sfc")
    Path("mine.yaml").write_text("base: yolo12n-turbo\nfactors: [cfc, sfc]")
    for target in (["mine.yaml"], ["yolo12n-turbo+sfc+cfc"], ["yolo12n-turbo+sfc", "--add", "cfc"]):
        printed = fmsd_json("ablate", *target, *on(tiny))
        assert verdicts(printed)["cfc"] == "helps"
        assert not [field for field in printed["rows"][0] if field.startswith("test_")]
    assert verdicts(fmsd_json("ablate", "mine.yaml", "--test", *on(tiny)))["cfc"] == "hurts"


def test_published_figures_stay_with_their_network(tiny):
    pretend_trained(tiny, "yolo12n-turbo+cfc+sfc")
    rows = "rows: {baseline: yolo12n-turbo, CFC: yolo12n-turbo+sfc}"
    Path("mine.yaml").write_text(f"published: {{paper: fmsd, tables: 4}}\n{rows}")
    printed = fmsd_json("ablate", "mine.yaml", *on(tiny))
    assert [row["published_map50"] for row in printed["rows"]] == [84.0, None]


def test_one_seed_gives_no_verdict_and_says_why(tiny):
    pretend_trained(tiny, "fmsd-csfcn")
    command = ["ablate", "fmsd-csfcn", "--seeds", "1", *on(tiny)]
    printed = fmsd_json(*command)
    assert {row["seeds"] for row in printed["rows"]} == {1}
    assert {(each["low"], each["verdict"]) for each in printed["effects"]} == {(None, None)}
    assert "one seed cannot show" in fmsd(*command).stdout


def test_a_warning_about_the_rate_is_not_given_as_the_cause_of_no_verdict(tiny):
    pretend_trained(tiny, "yolo11n+optimizer=SGD", seeds=1)
    printed = fmsd_json("ablate", "yolo11n+optimizer=SGD", "--seeds", 1, *on(tiny))
    assert "learning rate" in printed["warnings"][0]
    assert any("one seed cannot show" in note for note in printed["notes"])


def test_more_seeds_train_only_the_new_ones_seed_by_seed(tiny):
    pretend_trained(tiny, "fmsd-csfcn", seeds=1)
    rows = fmsd_json("ablate", "fmsd-csfcn", "--dry-run", *on(tiny))["rows"]
    assert [(r["seed"], r["cached"]) for r in rows] == [
        (s, s == 0) for s in (0, 1, 2) for _ in "abcd"
    ]


@pytest.mark.parametrize("width", [80, 120])
def test_what_the_papers_grids_print(odd, monkeypatch, width):
    pretend_trained(odd, "papers", seeds=2)
    monkeypatch.setattr(stdout, "size", (width, 50))
    result = fmsd("ablate", "papers", "--seeds", "2", *on(odd))
    assert max(map(len, result.stdout.splitlines())) <= width
    assert "…" not in result.stdout
    words, plan = " ".join(result.stdout.split()), " ".join(result.stderr.split())
    for said in ("FMSD-YOLO12 used private ferrite images, not my_steel #1", "imgsz 64, not 640"):
        assert said in words
        assert said in plan
    for said in (
        "SGS-YOLO and YOLO-SDS: only quoted in the paper, so published only",
        "The paper gives no configuration",
        "(a) No build matches the published 1.7M",
        "SCD-YOLO 56.0 86.3 93.9",
        "50% & #2",
        "would help most",
    ):
        assert said in words


def test_the_best_values_are_bold_and_csv_holds_every_row(tiny):
    pretend_trained(tiny, "fmsd-csfcn")
    command = ["ablate", "fmsd-csfcn", *on(tiny), "--format"]
    rows = list(csv.DictReader(fmsd(*command, "csv").stdout.splitlines()))
    assert [row["row"] for row in rows] == ["baseline", "CFC", "SFC", "CFC + SFC"]
    effects = list(csv.DictReader(fmsd(*command, "csv", "--effects").stdout.splitlines()))
    assert (effects[0]["term"], effects[0]["verdict"]) == ("CFC", "hurts")
    assert (rows[1]["published.ferrite.recall"], "test_ap50_sd.pit" in rows[1]) == ("76.9", True)
    best = max(rows, key=lambda row: float(row["test_map50"]))
    mean, spread = (f"{float(best[field]):.1f}" for field in ("test_map50", "test_map50_sd"))
    markdown, latex = (fmsd(*command, output).stdout for output in ("markdown", "latex"))
    assert f"**{mean} ± {spread}**" in markdown
    assert rf"\textbf{{{mean} $\pm$ {spread}}}" in latex
    assert (markdown.count("**2.50M**"), markdown.count("**2.60M**")) == (2, 0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
def test_the_latex_compiles_and_fits_the_page(odd):
    pretend_trained(odd, "papers", seeds=2)
    tables = fmsd("ablate", "papers", "--seeds", "2", *on(odd), "--format", "latex").stdout
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(rf"{preamble}{tables}\end{{document}}")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper.tex"], text=True)
    assert "Overfull" not in log


def test_a_table_and_figures_for_a_paper(tiny):
    pretend_trained(tiny, "yolo12n-turbo+cfc+sfc")
    long = "Context calibration & a name that is far too long for one line"
    rows = {"Plain": "", long: "+cfc", "Spatial": "+sfc", "Ours": "+cfc+sfc"}
    rows = {name: f"yolo12n-turbo{parts}" for name, parts in rows.items()}
    grid = {"description": "Do they pay?", "factors": {long: "cfc", "SFC": "sfc"}, "rows": rows}
    Path("mine.yaml").write_text(json.dumps(grid))
    latex = fmsd("ablate", "mine.yaml", *on(tiny), "--format", "latex", "--figures", "out").stdout
    assert r"\caption{Do they pay? On tiny, recipe smoke" in latex
    assert r"over 3 seeds. All rows have AdamW and batches of 16" in latex
    assert r"4 & Ours" in latex
    for figure in ("effects", "front-params", "front-fps"):
        assert Path(f"out/mine-{figure}.pdf").read_bytes().startswith(b"%PDF")
        drawn = ElementTree.parse(f"out/mine-{figure}.svg").getroot()
        assert float(drawn.get("width")) == 252
        assert long in " ".join(drawn.itertext())


def test_a_caption_gives_the_baselines_value_of_each_setting_that_varies(tiny):
    Path("mine.yaml").write_text("base: yolo11n\nfactors: {optimizer: [sgd, adamw], mosaic: 1}")
    experiment = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", device="cpu")
    grid = Grid.load("mine.yaml").without(experiment.protocol.own_choices)
    record = GridRecord(grid=grid, seeds=1, subset=Subset.VAL)
    ablation = Ablation.of(record, WORKSPACE, experiment.protocol, None, Metric.MAP50)
    assert "The baseline has SGD, batches of 16 and mosaic=0." in grid_table(ablation).caption
    assert "learning rate" in ablation.warnings[0]


def test_each_paper_trains_under_its_own_recipe_on_a_gpu(tiny, monkeypatch, fake_gpus):
    fake_gpus(Gpu(0))
    monkeypatch.setattr("fmsd.nas.execution.time_estimate.TimeEstimate.of", lambda *_: None)
    plan = fmsd("ablate", "papers", "--data", tiny, "--dry-run").stderr
    assert (plan.count("fmsd-paper"), plan.count("scd-paper")) == (1, 1)
    assert "The recipe is SCD-YOLO's." in plan
    assert "standard" in fmsd("ablate", "scd-yolo", "--data", tiny, "--dry-run").stderr


def test_an_unknown_block_is_refused_by_its_row_before_any_training():
    Path("mine.yaml").write_text("rows: {plain: yolo11n, haunted: yolo11n+ghost@p2}")
    assert "row 'haunted': Unknown block" in fmsd("ablate", "mine.yaml", status=2).stderr
    assert not WORKSPACE.root.exists()


def test_a_lost_cell_costs_only_the_comparisons_that_need_it(tiny):
    experiment = pretend_trained(tiny, "fmsd-csfcn")
    for run in experiment.runs()[-4:]:  # all of CFC + SFC, and one seed of SFC
        WORKSPACE.ledger.save(replace(run, status=Status.FAILED, val=None, test=None))
    ablation = Ablation(
        workspace=WORKSPACE,
        protocol=experiment.protocol,
        frame_rates=experiment.frame_rates(),
        grid=Grid.load("fmsd-csfcn"),
        seeds=3,
        subset=Subset.VAL,
        metric=Metric.MAP50,
    )
    left = [(len(c.comparisons), effect and effect.verdict) for c, effect in ablation.effects]
    assert left == [(1, "helps"), (1, "can't tell"), (0, None)]
    sfc = ablation.grid.rows["SFC"]
    kept = [[each.map50 for each in ablation.scores(c)[:2]] for c in (sfc, ablation.grid.baseline)]
    assert ablation.difference(sfc) == pytest.approx(np.mean(kept[0]) - np.mean(kept[1]))


@pytest.mark.usefixtures("one_worker")
def test_a_grid_trains_on_ray_and_reports_around_a_failed_cell(tiny):
    overflowing = f"yolo11n+sr:{10**30}@p2"
    Path("mine.yaml").write_text(f"rows: [yolo11n, yolov10n, '{overflowing}']")
    training = [*on(tiny), "--set", "epochs=1"]
    (earlier,) = fmsd_json("train", "yolo11n", *training)["rows"]
    printed = fmsd_json("ablate", "mine.yaml", "--seeds", "2", *training, status=1)
    cells = [(row["status"], row["seeds"], row["map50"] is None) for row in printed["rows"]]
    assert cells == [("done", 2, False), ("done", 2, False), ("failed", 0, True)]
    assert [effect["estimate"] is None for effect in printed["effects"]] == [False, True]
    runs = fmsd_json("runs")["rows"]
    assert (runs[0], [run["seed"] for run in runs]) == (earlier, [0, 0, 0, 1, 1, 1])
