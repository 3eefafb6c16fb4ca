"""Staging a case: the files in its directory, and the variables that its script runs with."""

import os
import shlex
import shutil
from collections.abc import Collection, Mapping

from assay import AssayError, TestCase
from assay.files.paths import absolute, within
from assay.files.writing import remove_tree, write_atomically
from assay.formats.canary.constants import RUNTIME
from assay.formats.canary.options import COPY_ALL
from assay.process.open_mpi import leave_ranks_unbound
from assay.process.shell import source_file

LOCK = "testcase.lock"


def stage_files(case: TestCase, *, reserved: Collection[str], keep: bool) -> list[str]:
    """Link the script, and copy or link its assets. Returns the names that they were given."""
    script = ("link", case.spec.path, os.path.basename(case.spec.path))
    assets = [asset for asset in case.spec.settings.get("assets", ()) if asset[0] != "sources"]
    names = []
    for action, path, name in (script, *assets):
        if name in reserved:
            message = f"cannot {action} it into the case's directory, where assay writes its own {name}"
            raise AssayError(message, path, help="stage it under another name, or narrow the glob")
        if case.request.option(COPY_ALL):
            action = "copy"
        _stage_file(case, action, path, name, keep=keep)
        names.append(name)
    return names


def _stage_file(case: TestCase, action: str, shown: str, name: str, *, keep: bool) -> None:
    """Copy or link one file or folder. With `keep`, what is there already stays."""
    directory = str(case.workspace.directory)
    source = absolute(shown, case.request.root)
    destination = os.path.join(directory, name)
    if not os.path.exists(source):
        remedy = "create it, or correct its name: paths are relative to the test file"
        raise AssayError(f"cannot {action} it into the case's directory: it does not exist", shown, help=remedy)
    if name in ("", ".", ".."):
        raise AssayError(f"cannot {action} it under the name {name!r}", shown, help="give dst a file's name")
    if os.path.lexists(destination):
        if keep:
            return
        # Copying onto a link would write to the user's own file.
        remove_tree(destination, strict=True)
    if action == "link":
        os.symlink(source, destination)
    elif not os.path.isdir(source):
        shutil.copy2(source, destination)
    elif within(os.path.realpath(directory), os.path.realpath(source)):
        raise AssayError("cannot be copied: it holds the case's own directory", shown, help="link it instead")
    else:
        shutil.copytree(source, destination)


def write_own(path: str, data: bytes) -> None:
    """Write one of assay's files in a case's directory."""
    # Writing through a link would change the user's own file.
    if os.path.islink(path):
        os.unlink(path)
    write_atomically(path, data, durable=False)


def clear(directory: str) -> None:
    """Remove what an earlier attempt left. The directories of other cases may lie below, and stay."""
    for entry in list(os.scandir(directory)):
        if not (entry.is_dir(follow_symlinks=False) and any(LOCK in files for _, _, files in os.walk(entry))):
            remove_tree(entry.path, strict=True)


# Keeping secrets out of the files in a case's directory, while its script still gets the real values.
#
# A file that holds a secret is written twice: masked in the directory, and whole in a private scratch folder, which is
# removed with the case. A variable tells the script's helpers where that is.
UNMASKED = "ASSAY_UNMASKED"


def write_unmasked(case: TestCase, name: str, data: bytes) -> None:
    if UNMASKED not in case.env:
        case.env[UNMASKED] = case.workspace.scratch()
    with open(os.path.join(case.env[UNMASKED], name), "wb") as file:
        file.write(data)


_FIND_MODULE = os.path.join(RUNTIME, "canary", "find_module.sh")


def adopt_environment(case: TestCase) -> None:
    """Apply `source` and `load_module`, in the order that they were written."""
    for kind, what, detail in case.spec.settings.get("environment", ()):
        if kind == "source":
            exported = _source(case, what, as_written=detail)
        else:
            exported = _load_module(case, what, folder=detail)
        case.env.update(exported)
        case.request.secrets.learn(exported)


def _source(case: TestCase, file: str, *, as_written: str) -> Mapping[str, str]:
    path = absolute(file, case.request.root)
    # A file that is not beside the script may have been staged.
    if not os.path.exists(path) and os.path.exists(as_written):
        path = os.path.abspath(as_written)
    return source_file(case.processes, path, file, env=case.env, timeout_s=case.timeout_s).exported


def _load_module(case: TestCase, name: str, *, folder: str | None) -> Mapping[str, str]:
    if folder:
        _prepend(case, "MODULEPATH", os.path.join(os.path.dirname(script_of(case)), folder))
    path = os.path.join(case.workspace.scratch(), "load")
    with open(path, "w") as file:
        file.write(f"source {shlex.quote(_FIND_MODULE)}\nmodule load {shlex.quote(name)} || exit\n")
    try:
        return source_file(case.processes, path, f"module {name}", env=case.env, timeout_s=case.timeout_s).exported
    except AssayError as error:
        raise AssayError(f"the module {name!r} could not be loaded: {error.problem.message}") from None


def add_own_variables(case: TestCase) -> dict[str, str]:
    """Add the runner's variables, and return only those: the others may hold secrets, and are never stored."""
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
    if _may_have_neighbours(case):
        # Open MPI would bind the ranks of every case to the same first cores.
        leave_ranks_unbound(case.env)
    return own


def _may_have_neighbours(case: TestCase) -> bool:
    cpus = sum(share.slots for share in case.resources if share.type == "cpus")
    return not case.spec.exclusive and cpus < (os.cpu_count() or 1)


def script_of(case: TestCase) -> str:
    return absolute(case.spec.path, case.request.root)


def _prepend(case: TestCase, name: str, folder: str) -> None:
    rest = case.env.get(name)
    if not rest and name == "PATH":
        rest = os.defpath
    case.env[name] = f"{folder}:{rest}" if rest else folder
