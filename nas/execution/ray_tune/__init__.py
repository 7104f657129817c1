"""The only code that knows Ray. Its Tune library spreads runs over cores, GPUs and nodes."""

import os

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # it holds on Linux too

# Ray reads some of these on import.
os.environ.update(
    LOOPBACK_ONLY,
    RAY_USAGE_STATS_ENABLED="0",
    RAY_worker_niceness="0",  # At Ray's default, any other busy process almost stops the trials.
    RAY_AIR_NEW_OUTPUT="0",
    RAY_CHDIR_TO_TRIAL_DIR="0",
    TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
    TUNE_DISABLE_SIGINT_HANDLER="1",  # Tune's handler makes Ctrl-C look like a finished search.
)
