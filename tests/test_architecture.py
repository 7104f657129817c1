import csv
import shlex
from importlib.resources import files

import pytest
from helpers import architectures
from hypothesis import given
from hypothesis import strategies as st

from fmsd.search_spaces.architecture import Architecture
from fmsd.search_spaces.errors import InputError


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("FMSD-YOLO12", "yolo12n-turbo+sr:0.9@p2,p3,bu5+cfc+sfc+lsdecd"),
        ("scd-yolo+cfc", "yolo11n+star-caa@all+cfc+lsdecd"),
        ("yolo11n+lscd+sfc+star@bu5,p2+cfc", "yolo11n+star@p2,bu5+cfc+sfc+lscd"),
        ("yolo11n+sr:1.0@all", "yolo11n"),
        ("yolo11n+sr:.90@p3+sr@p2", "yolo11n+sr:0.9@p2,p3"),
        ("yolo11n+sr:0.9@p3+sr:1.1@p2", "yolo11n+sr:1.1@p2+sr:0.9@p3"),
        ("yolo11n+sr:10@p2", "yolo11n+sr:10@p2"),
        ("yolo12n+star@p2,p3,td4,td3,bu4,bu5", "yolo12n+star@all"),
        (" yolo11n + star@p2, p3 ", "yolo11n+star@p2,p3"),
        ("yolo11n+not-registered@p2", "yolo11n+not-registered@p2"),
    ],
)
def test_names_of_one_network_are_equal(typed, canonical):
    assert str(Architecture.parse(typed)) == canonical
    assert Architecture.parse(typed) == Architecture.parse(canonical)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yolo11", "Did you mean 'yolo11n'"),
        ("", "Unknown base"),
        ("yolo11n+star@p6", "p2, p3, p4, p5, td4, td3, bu4, bu5"),
        ("yolo12n+star@p4", "attention stage"),
        ("yolo11n+star", "needs its stages"),
        ("yolo11n+star@all+sr:0.9@p2", "Stage p2 has both"),
        ("yolo11n+lscd+lsdecd", "two heads"),
        ("yolov8n+cfc", "comparator"),
        ("yolo11n+sr:0,9@p2", "as in sr:0.9"),
    ],
)
def test_impossible_names_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        Architecture.parse(name)


@given(architectures(), st.randoms())
def test_a_name_is_shell_safe_and_parses_back_in_any_order(architecture, random):
    name, parts = str(architecture), list(architecture.parts)
    random.shuffle(parts)
    assert shlex.quote(name) == name
    assert Architecture.parse("+".join([architecture.base, *parts])) == architecture


def test_the_published_names_are_canonical():
    lines = (files("fmsd.results") / "published.csv").read_text().splitlines()
    names = {row["architecture"] for row in csv.DictReader(lines)} - {""}
    assert {str(Architecture.parse(name)) for name in names} == names
