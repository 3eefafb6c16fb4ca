"""The names and paths that several stages share."""

import os

from assay import FixtureSpec, Scope

# Holds the modules that tests import: `canary` and `canary_pyt`.
RUNTIME = os.path.join(os.path.dirname(os.path.abspath(__file__)), "runtime")

# The formats that Canary knows: only their cases are shown to its plugins, or governed by a canaryconf.py.
CANARY_FORMATS = ("pyt", "vvt", "ctest", "canary")

CONF_FILE = "canaryconf.py"
CONF_SETUP = "canary_setup"
CONF_TEARDOWN = "canary_teardown"

CONFIG_FILE = ".canary/config.yaml"
# `assay report txt`, for a plugin's reporter, is the command `report-txt`.
REPORTER_PREFIX = "report-"

GIT_PREFIX = "git@"

WARM_PYTHON = FixtureSpec("warm-python", "warm Python", Scope.WORKER)
