"""What fmsd leaves outside its workspace."""

from folders import write_spots
from helpers import on, start


def test_train_export_and_predict_leave_the_home_folder_empty(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    for variable in ("ORT_DISABLE_TELEMETRY", "YOLO_CONFIG_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    data = write_spots("spots")
    for command in (
        ["train", "yolo11n", *on(data), "--set", "epochs=12"],
        ["export", "best", "--output", "model.onnx"],
        ["predict", "model.onnx", data / "images/0.png"],
    ):
        process = start(*command, HOME=home)
        assert (process.communicate(), process.returncode)[1] == 0
    assert list(home.iterdir()) == []
