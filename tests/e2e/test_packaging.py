import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ("cli", "nas", "results", "search_spaces")


def test_the_wheel_holds_all_the_packages_and_searches_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(
            CHECKOUT / package, source / package, ignore=shutil.ignore_patterns("*.pyc")
        )
    expected = {f"fmsd/{file.relative_to(source)}" for file in source.rglob("*.*")}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", source]
    subprocess.run(build, check=True, capture_output=True)

    with ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("fmsd/")} == expected
        wheel.extractall("site")
    code = "import fmsd.cli; print(fmsd.cli.__file__); import fmsd.cli.__main__"
    search = ["search", "--space", "den", "--no-papers", "--trials", "1", "--set", "epochs=1"]
    search += ["--confirm", "0"]
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *search],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert printed.startswith(str(tmp_path / "site"))
    assert "mAP50 against FPS" in printed
