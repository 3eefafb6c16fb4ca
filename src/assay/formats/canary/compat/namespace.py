"""What `import canary` gives a plugin: the module that tests get, and the classes that only plugins use."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType

import pluggy

from assay.formats.canary.compat import classes
from assay.formats.canary.constants import RUNTIME

_PACKAGES = ("canary", "canary_pyt")
# The types of what hooks are given. Plugins name them only in annotations.
_GIVEN = "BaseJob CanaryPluginManager Collector Config Generator Parser Runner RuntimeSelector Selector Session"
_FOR_PLUGINS = {
    "hookimpl": pluggy.HookimplMarker("canary"),
    "hookspec": pluggy.HookspecMarker("canary"),
    **dict.fromkeys(("AbstractTestGenerator", "AbstractSpecGenerator"), classes.Generator),
    **dict.fromkeys(("UnresolvedSpec", "ResolvedSpec", "TestSpec", "JobSpecIR", "JobSpec"), classes.Spec),
    **{kind.__name__: kind for kind in (classes.Asset, classes.Artifact, classes.DependencySelector, classes.Mask)},
    "Launcher": classes.Launcher,
    "ExecutionPolicy": classes.ExecutionPolicy,
    "SubprocessLauncher": classes.SubprocessLauncher,
    "SubprocessExecutionPolicy": classes.SubprocessExecutionPolicy,
    **dict.fromkeys(("Rule", "RuntimeRule"), classes.Rule),
    "RuleOutcome": classes.RuleOutcome,
    "CanarySubcommand": classes.Subcommand,
    "CanaryReporter": classes.Reporter,
    **{name: type(name, (), {}) for name in _GIVEN.split()},
}

_ours: dict[str, ModuleType] = {}


@contextlib.contextmanager
def canary_importable() -> Iterator[None]:
    """Only while a plugin's code runs, so that Canary itself can be used in the same process."""
    if _ours and sys.modules.get("canary") is _ours["canary"]:
        yield
        return
    theirs, excepthook = _take_modules(), sys.excepthook
    sys.modules.update(_ours)
    sys.path.insert(0, RUNTIME)
    try:
        if not _ours:
            _ours["canary"] = importlib.import_module("canary")
            vars(_ours["canary"]).update(_FOR_PLUGINS)
        yield
    finally:
        sys.path.remove(RUNTIME)
        _ours.update(_take_modules())
        sys.modules.update(theirs)
        sys.excepthook = excepthook


def _take_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in _PACKAGES}
