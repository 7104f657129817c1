import csv
import shlex
from importlib.resources import files

import pytest
from helpers import a_space_of_everything, candidates
from hypothesis import given
from hypothesis import strategies as st

from fmsd.search_spaces.candidate import Candidate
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
        (
            "YOLO11n+Optimizer=adamw+lsdecd+IMGSZ=96+star@td3+levels:P2-P4+depth:2.0+width:.50",
            "yolo11n+width:0.5+depth:2+levels:p2-p4+star@td3+lsdecd+imgsz=96+optimizer=AdamW",
        ),
        ("yolov8m+width:1+depth:1.0+levels:p3-p5", "yolov8m"),
        ("yolo11s+lr0=1e-5+mosaic=0.0+cos_lr=True", "yolo11s+cos_lr=true+lr0=0.00001+mosaic=0"),
        ("yolo11n+star@p2,p3,td2,bu3+levels:p2-p3", "yolo11n+levels:p2-p3+star@all"),
        ("yolo11n+levels:p4-p4", "yolo11n+levels:p4"),
        ("yolo11n+not-registered@p2", "yolo11n+not-registered@p2"),
    ],
)
def test_names_of_one_network_are_equal(typed, canonical):
    assert str(Candidate.parse(typed)) == canonical
    assert Candidate.parse(typed) == Candidate.parse(canonical)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yolo11", "Did you mean 'yolo11n'"),
        ("", "Unknown base"),
        ("yolo11n+star@p7", "p2, p3, p4, p5, td4, td3, td2, bu3, bu4, bu5"),
        ("yolo12n+star@p4", "attention stage"),
        ("yolo11n+star", "needs its stages"),
        ("yolo11n+star@all+sr:0.9@p2", "Stage p2 has both"),
        ("yolo11n+lscd+lsdecd", "two heads"),
        ("yolov6n+star@all", "plain convolutions.*Follow it, at after-p2"),
        ("yolo11n+levels:p3-p4+star@p5", "no stage p5.*p2, p3, p4, td3, bu4;"),
        ("yolo11n+levels:p4+sfc", "needs 2 levels"),
        ("yolo11n+levels:p5-p3", "p2, p2-p3, p2-p4"),
        ("yolo11n+width:0", "from 0.1 to 4"),
        ("yolo11n+width:0.5+width:2", "two values for width"),
        ("yolo11n+imgsz=100", "multiple of 32"),
        ("yolo11n+imgs=96", "Did you mean 'imgsz'"),
        ("yolo11n+conf=0.1", "scoring rule.*--set conf=0.1"),
        ("yolo11n+max_det=9", "scoring rule"),
        ("Models/Mine.yml.txt+lscd", "'Models/Mine.yml.txt'"),
        ("yolo11n+sr:0,9@p2", "as in sr:0.9"),
    ],
)
def test_impossible_names_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        Candidate.parse(name)


@given(candidates() | candidates(a_space_of_everything()), st.randoms())
def test_a_name_is_shell_safe_and_parses_back_in_any_order(candidate, random):
    name, parts = str(candidate), list(candidate.parts)
    random.shuffle(parts)
    assert shlex.quote(name) == name
    assert Candidate.parse("+".join([candidate.base, *parts])) == candidate


def test_the_published_names_are_canonical():
    lines = (files("fmsd.results.published") / "tables.csv").read_text().splitlines()
    names = {row["architecture"] for row in csv.DictReader(lines)} - {""}
    assert {str(Candidate.parse(name)) for name in names} == names


def test_plug_ins_are_found_wherever_they_stand_in_a_name():
    known = {"eca": "one", "imgsz": "two", "other": "three"}
    candidate = Candidate.parse("yolo11n+eca:5@after-p5+lscd+imgsz=160")
    assert candidate.revisions(known) == {"eca": "one"}
    assert Candidate("yolo11n", (("head", "eca"), ("imgsz", "160"))).revisions(known) == {
        "eca": "one"
    }
