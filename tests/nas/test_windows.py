"""What Windows does differently, as far as it can be tested elsewhere."""

import sys
import tempfile
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
import torch

from fmsd.nas.data.paths import below_common_folder, common_folder
from fmsd.nas.gpus.setup import memory_format
from fmsd.results.store import files
from fmsd.results.store.commands import command_line
from fmsd.search_spaces.errors import InputError


@pytest.mark.parametrize(
    ("kind", "paths", "below"),
    [
        (PureWindowsPath, [r"C:\Line\a\1.png", r"c:\line\2.png"], ["a/1.png", "2.png"]),
        (PureWindowsPath, [r"C:\a\1.png", r"D:\a\1.png"], ["C/a/1.png", "D/a/1.png"]),
        (PureWindowsPath, [r"C:\1.png", r"\\nas\qa\1.png"], ["C/1.png", "nas-qa/1.png"]),
        (PurePosixPath, ["/a/1.png", "/A/1.png"], ["a/1.png", "A/1.png"]),
        (PurePosixPath, ["a/1.png", "b/1.png"], ["a/1.png", "b/1.png"]),
    ],
)
def test_files_on_any_drives_get_distinct_relative_names(kind, paths, below):
    assert [each.as_posix() for each in below_common_folder([*map(kind, paths)])] == below


def test_two_drives_have_no_common_folder():
    assert common_folder([PureWindowsPath(r"C:\data.yaml"), PureWindowsPath(r"D:\1.txt")]) is None


def test_a_file_that_is_open_elsewhere_is_replaced_once_it_closes(monkeypatch):
    def replace(source, target, real=Path.replace):
        if refusals:
            raise refusals.pop()
        real(source, target)

    (in_use := PermissionError(13, "Access is denied")).winerror = 5
    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    refusals = [in_use] * 3
    files.write(table := Path("table.csv"), b"first")
    refusals = [in_use] * 99
    with pytest.raises(InputError, match=r"table\.csv is read-only, or open in another program"):
        files.write(table, b"second")
    assert (table.read_bytes(), [*Path().iterdir()]) == (b"first", [table])


def test_commands_are_quoted_for_cmd(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = ["fmsd", "train", "yolo11n+sr:0.9@p2", "--data", r"D:\R&D\line 2", r"C:\runs"]
    assert command_line(words) == r'fmsd train yolo11n+sr:0.9@p2 --data "D:\R&D\line 2" C:\runs'


def test_ray_takes_any_temporary_folder_and_cuda_the_usual_layout(monkeypatch):
    from fmsd.nas.execution.ray_tune.local import _scratch_root

    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(long := Path("long" * 20).absolute()))
    monkeypatch.setattr(sys, "platform", "win32")
    layouts = [memory_format(torch.device(each)) for each in ("cuda", "cpu")]
    assert (_scratch_root(), layouts) == (long, [torch.contiguous_format, torch.channels_last])
