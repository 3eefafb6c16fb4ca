"""The variables that a script runs with."""

import os
import shlex

from assay import AssayError, TestCase
from assay.files.paths import absolute
from assay.formats.canary.masking import UNMASKED
from assay.formats.canary.scripts import RUNTIME
from assay.process.shell import source_file

_FIND_MODULE = os.path.join(RUNTIME, "canary", "find_module.sh")


def adopt_environment(case: TestCase) -> None:
    """Apply `source` and `load_module`, in the order that they were written."""
    for kind, what, detail in case.spec.settings.get("environment", ()):
        if kind == "source":
            path, shown = absolute(what, case.request.root), what
            # A file that is not beside the script may have been staged.
            if not os.path.exists(path) and os.path.exists(detail):
                path = os.path.abspath(detail)
        else:
            if detail:
                _prepend(case, "MODULEPATH", os.path.join(os.path.dirname(script_of(case)), detail))
            path, shown = os.path.join(case.workspace.scratch(), "load"), f"module {what}"
            with open(path, "w") as file:
                file.write(f"source {shlex.quote(_FIND_MODULE)}\nmodule load {shlex.quote(what)} || exit\n")
        try:
            exported = source_file(case.processes, path, shown, env=case.env, timeout_s=case.timeout_s).exported
        except AssayError as error:
            if kind == "source":
                raise
            raise AssayError(f"the module {what!r} could not be loaded: {error.problem.message}") from None
        case.env.update(exported)
        case.request.secrets.learn(exported)


def add_own_variables(case: TestCase) -> dict[str, str]:
    """Returns only what the runner adds: the rest of the environment may hold secrets, and is never stored."""
    ids: dict[str, dict[str, None]] = {"cpus": {}, "gpus": {}}
    for share in case.resources:
        ids.setdefault(share.type, {})[share.id] = None
    own = {f"CANARY_{kind.removesuffix('s').upper()}_IDS": ",".join(held) for kind, held in ids.items()}
    case.env.update(own)
    if ids["gpus"]:
        own |= {name: value for name, value in case.env.items() if name.endswith("_VISIBLE_DEVICES")}
    # That of a run which this one is a part of.
    case.env.pop(UNMASKED, None)
    directory = str(case.workspace.directory)
    _prepend(case, "PATH", directory)
    _prepend(case, "PYTHONPATH", RUNTIME)
    _prepend(case, "PYTHONPATH", directory)
    case.env["PWD"] = directory
    return own


def script_of(case: TestCase) -> str:
    return absolute(case.spec.path, case.request.root)


def _prepend(case: TestCase, name: str, folder: str) -> None:
    rest = case.env.get(name) or (os.defpath if name == "PATH" else "")
    case.env[name] = f"{folder}:{rest}" if rest else folder
