import os

from command_runs import export  # noqa: F401

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
