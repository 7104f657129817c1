"""The work: models, data, training, search and deployment."""

import atexit
import os
import shutil
import tempfile

# Ultralytics reads these once, on import. Left alone, it looks up hosts, sends analytics, calls
# pip, prints to stdout and keeps a settings file under the home folder.
os.environ.setdefault("YOLO_OFFLINE", "true")
os.environ.setdefault("YOLO_AUTOINSTALL", "false")
os.environ.setdefault("YOLO_VERBOSE", "false")
if "YOLO_CONFIG_DIR" not in os.environ:
    os.environ["YOLO_CONFIG_DIR"] = tempfile.mkdtemp(prefix="fmsd-")
    atexit.register(shutil.rmtree, os.environ["YOLO_CONFIG_DIR"], ignore_errors=True)

# Without this, ONNX Runtime sends telemetry and keeps a device id under the home folder.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The hub's client only downloads weights. fmsd says so itself, and explains a failure.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")
