import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock
from folders import ODD_CLASSES, ODD_NAME
from helpers import a_run, fmsd
from playwright.sync_api import expect, sync_playwright

from fmsd.results.analysis.report_data import ReportData
from fmsd.results.analysis.selection import find_best
from fmsd.results.costs.limits import Limits
from fmsd.results.store.records import Confirmation, GridRecord, Status, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.grid import Grid
from fmsd.search_spaces.settings import Metric

WORKSPACE = Workspace(Path("fmsd-runs"))
REPORT = Path("fmsd-runs/report.html")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DENS = [f"yolo11n+sr:{p2}@p2+sr:{p3}@p3" for p2 in (1.0, 0.9, 1.1) for p3 in (1.0, 0.9, 1.1)]


@pytest.fixture
def study(trained):
    """A search and a grid of nine dens. They fold alike, so copies of one run's files serve all."""
    ledger, protocol = WORKSPACE.ledger, WORKSPACE.protocol()
    (real,) = ledger.runs(protocol.key)
    networks = list(map(Candidate.parse, DENS))
    for number, seed in [(n, s) for n in range(9) for s in range(3) if n or s]:
        score = 60 + 4 * number + (number + 1) * seed % 3
        run = replace(
            real,
            candidate=networks[number],
            seed=seed,
            id=protocol.run_id(networks[number], seed),
        )
        shutil.copytree(
            WORKSPACE.weights(real.id).parent,
            WORKSPACE.weights(run.id).parent,
            copy_function=os.link,
        )
        scores = {subset: replace(real.val, map50=score) for subset in ("val", "test")}
        ledger.save(replace(run, **scores), ledger.curve(real.id))
    rest = {"paper_model": None, "seeds": 2, "metric": Metric.MAP50, "limits": Limits()}
    ledger.save_confirmation(
        protocol.key, Confirmation(finalists=tuple(networks[-2:]), baseline=networks[0], **rest)
    )
    grid = replace(Grid.of(networks[5]), description=ODD_CLASSES[0])
    ledger.save_grid(protocol.key, GridRecord(grid=grid, seeds=3, subset=Subset.VAL))


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
@pytest.mark.usefixtures("study")
def test_the_report_draws_offline_and_users_text_stays_text():
    with FileLock("fmsd-runs/writer.lock"):  # as while a search runs
        assert fmsd("report").stdout.strip() == str(REPORT)
    trouble, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := REPORT.absolute().as_uri())
        names = [figure.get_attribute("id") for figure in page.locator("figure[id]").all()]
        assert {"front-params", "front-fps", "front-gflops", "den-map", "choices"} < set(names)
        assert {"trade-off", "learning-loss", "ap50-by-class", "f1-curve", "confusion-2"} < set(
            names
        )
        assert any(name.startswith("effects") for name in names)
        for name in names:
            expect(page.locator(f"#{name} svg .role-mark > *").first).to_be_attached(timeout=60_000)

        expect(page.locator(".winner")).to_have_text("yolo11n+sr:1.1@p2,p3")
        expect(page.locator("h1")).to_contain_text(ODD_NAME)
        for words in (
            "good parts are rejected",
            "What would help most",
            "Recall by defect size",
            "cosine similarity",
            "fmsd train yolo11n",
        ):
            expect(page.locator("main")).to_contain_text(words)
        tooltip = page.locator("#vg-tooltip-element")
        page.locator("#front-params .mark-symbol.role-mark path").last.hover(force=True)
        expect(tooltip).to_contain_text("parameters")
        page.locator("#confusion-1 .mark-rect.role-mark path").first.hover(force=True)
        expect(tooltip).to_contain_text(ODD_CLASSES[0])
        assert page.locator("img[src=x], h1 b").count() == 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 2 * 3 * len(ODD_CLASSES) and set(widths) == {400}

        page.set_viewport_size({"width": 375, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 375")
    assert trouble == []
    assert [each for each in requests if not each.startswith("data:")] == [address]


def test_a_single_run_has_a_report_and_its_figures_are_saved(trained):
    fmsd("report", "--no-pictures", "--figures", "figures", "--output", "one.html")
    page = Path("one.html").read_text()
    assert "the only architecture" in page and "image/jpeg;base64" not in page
    assert f"fmsd export {find_best(WORKSPACE).run.id} --workspace fmsd-runs" in page
    assert Path("figures/front-params.pdf").read_bytes().startswith(b"%PDF")
    assert "划痕" in Path("figures/confusion-1.svg").read_text()


def test_the_metric_chooses_the_reports_model_as_it_does_the_export(trained):
    protocol = WORKSPACE.protocol()
    WORKSPACE.ledger.save(a_run(protocol, "yolo12n", 100))  # Its mAP75 is 0.
    for metric, base in [(None, "yolo12n"), (Metric.MAP75, "yolo11n")]:
        assert ReportData.of(WORKSPACE, protocol, metric).best.run.candidate.base == base


def test_rows_of_one_name_in_two_papers_get_two_labels(trained):
    ledger, protocol = WORKSPACE.ledger, WORKSPACE.protocol()
    (real,) = ledger.runs(protocol.key)
    for number, base in enumerate(("yolo11n", "yolo12n-turbo")):
        candidate = Candidate.parse(f"{base}+lsdecd")
        run = replace(real, candidate=candidate, id=protocol.run_id(candidate, 0))
        shutil.copytree(WORKSPACE.weights(real.id).parent, WORKSPACE.weights(run.id).parent)
        ledger.save(replace(run, val=replace(real.val, map50=20 * number + 10)))
    fmsd("report", "--no-pictures", "--figures", "figures", "--compare", "yolo11n")
    drawn = Path("figures/front-params.svg").read_text()
    assert ">LSDECD (yolo11n)<" in drawn and ">LSDECD (yolo12n-turbo)<" in drawn


def test_what_is_gone_costs_the_report_only_its_pictures(trained):
    protocol = WORKSPACE.protocol()
    (run,) = WORKSPACE.ledger.runs(protocol.key)
    WORKSPACE.weights(run.id).unlink()
    assert "No heat maps" in fmsd("report").stderr
    WORKSPACE.ledger.use(replace(protocol, data_source="gone"), WORKSPACE.ledger.split_of(protocol))
    assert "Name it with --data" in fmsd("report").stderr
    assert "Confusion matrix" in REPORT.read_text()


def test_no_runs_and_only_failed_ones(trained):
    assert "There are no runs" in fmsd("report", "--workspace", "empty", status=2).stderr
    assert not Path("empty").exists()
    protocol = replace(WORKSPACE.protocol(), key="other", trainer_version=0)
    WORKSPACE.ledger.use(protocol, WORKSPACE.ledger.split_of(protocol))
    failed = a_run(protocol, "yolo11n", 0, status=Status.FAILED)
    WORKSPACE.ledger.save(replace(failed, cause="the loss became <NaN>"))
    fmsd("report")
    assert "No run has finished" in REPORT.read_text()
    assert "the loss became &lt;NaN&gt;" in REPORT.read_text()
