"""A plug-in on Ray's workers, and what happens when it is edited."""

import shutil
from pathlib import Path

import pytest
from folders import edit
from helpers import fmsd, fmsd_json, on

ECA = Path(__file__).parents[2] / "examples/eca.py"


@pytest.mark.usefixtures("one_worker")
def test_editing_a_block_retrains_only_its_users_and_revisions_are_never_pooled(tiny):
    mine, name = Path(shutil.copy(ECA, "mine.py")), "yolo11n+eca@after-p5"
    given = ["--plugin", mine, *on(tiny), "--set", "epochs=1"]

    def cached():
        plan = fmsd_json("ablate", name, "--seeds", 1, *given, "--dry-run")
        return [row["cached"] for row in plan["rows"]]

    def seeds_and_params():
        (row,) = (row for row in fmsd_json("pareto")["rows"] if row["architecture"] == name)
        return row["seeds"], row["params"]

    fmsd("ablate", name, "--seeds", 1, *given)
    _, params = seeds_and_params()
    edit(mine, "# eca:5", "# a comment alone: eca:5")
    assert cached() == [True, True]
    edit(mine, "kernel: int = 3", "kernel: int = 7")
    assert cached() == [True, False]
    fmsd("train", name, "--seed", 1, *given)
    assert seeds_and_params() == (1, params + 4)
    assert [row["outdated"] for row in fmsd_json("runs")["rows"]] == [False, True, False]
    fmsd("train", "yolo11n", *given[2:])  # with no plug-in, the last revision stands
    assert seeds_and_params() == (1, params + 4)
