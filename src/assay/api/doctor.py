"""What this machine and this project have, and lack. Nothing is started, connected to or written."""

import contextlib
import importlib.util
import os
import platform
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.api.request import build_request
from assay.files.exceptions import plugin_errors
from assay.files.paths import CONFIG_NAME, from_here
from assay.files.search_paths import from_the_root
from assay.model.problems import AssayError, Check, Problem
from assay.model.request import Target
from assay.model.secrets import Secrets
from assay.plugins.manager import Plugins
from assay.process.launch import why_not_runnable
from assay.process.programs import extra_command
from assay.project.config import WORKSPACE_NAME, find_root
from assay.project.pool import with_gpus
from assay.project.project import Project
from assay.project.targets import DeclaredTarget, bind
from assay.version import __version__
from assay.workspace.database import FORMAT_VERSION, open_readonly, workspace_errors

_CLUSTER_MODULES = ("distributed", "dask_jobqueue", "cryptography")


@dataclass
class Diagnosis:
    sections: dict[str, list[Check]] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    """What is broken in the project's configuration."""
    secrets: Secrets = field(default_factory=Secrets)
    """To be hidden in all of the above."""

    @contextlib.contextmanager
    def section(self, title: str) -> Iterator[list[Check]]:
        """A fault ends this block only."""
        try:
            yield self.sections.setdefault(title, [])
        except AssayError as error:
            self.errors.append(error.problem)


def diagnose(options: Mapping[str, Any]) -> Diagnosis:
    diagnosis, root, project = Diagnosis(), find_root(), None
    with diagnosis.section("Machine") as checks:
        checks.append(Check("assay", f"{__version__} on Python {platform.python_version()}, {sys.executable}"))
        checks.append(Check("platform", f"{platform.system()} {platform.release()} {platform.machine()}"))
        project = Project((), options)
        diagnosis.secrets = project.secrets
        checks.append(_pool(project))
        if project.config.cluster:
            checks.append(_cluster())
    with diagnosis.section("Formats") as checks:
        checks += _formats(project.plugins if project else Plugins((), root))
    with diagnosis.section("Project") as checks:
        checks.append(Check("root", root))
        if project:
            checks += _settings(project)
        checks.append(_workspace(os.path.abspath(options.get("workspace") or os.path.join(root, WORKSPACE_NAME))))
    targets = project.config.targets if project else {}
    for declared in targets.values():
        with diagnosis.section("Targets") as checks:
            checks += _target(declared, root)
    diagnosis.errors = list(dict.fromkeys(diagnosis.errors))
    return diagnosis


def _pool(project: Project) -> Check:
    request = build_request(project, [project.root], {})
    nodes = with_gpus(request.pool, request.gpu_backend)
    slots = Counter[str]()
    for node in nodes:
        slots.update({kind: sum(instances.values()) for kind, instances in node.resources.items()})
    return Check("pool", ", ".join(f"{kind}={count}" for kind, count in {**slots, "nodes": len(nodes)}.items()))


def _cluster() -> Check:
    if missing := [name for name in _CLUSTER_MODULES if not importlib.util.find_spec(name)]:
        return Check("cluster", f"--cluster needs {', '.join(missing)}", extra_command("cluster"))
    found = ", ".join(filter(shutil.which, ("sbatch", "qsub", "bsub")))
    return Check("cluster", f"can run; {found or 'none of sbatch, qsub and bsub'} on PATH")


def _formats(plugins: Plugins) -> list[Check]:
    with plugin_errors("a plugin failed in assay_doctor"):
        checks = [check for answer in reversed(plugins.hook.assay_doctor()) for check in answer]
        if not all(isinstance(check, Check) for check in checks):
            raise TypeError("it must return a list of assay.Check")
    return checks


def _settings(project: Project) -> Iterator[Check]:
    exists = os.path.isfile(os.path.join(project.root, CONFIG_NAME))
    yield Check(CONFIG_NAME, "valid" if exists else "none, and none is needed")
    for path in project.config.paths:
        if not os.path.exists(path):
            yield Check(
                CONFIG_NAME, f"`paths` has {from_here(path)}, which does not exist", "create it, or take it out"
            )


def _workspace(folder: str) -> Check:
    shown, elsewhere = from_here(folder), "--workspace DIR keeps it somewhere else"
    try:
        with workspace_errors(folder), open_readonly(folder) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0] if connection else None
    except AssayError as error:
        return Check("workspace", f"{shown}: {error.problem.message}", error.problem.help)
    if version and version > FORMAT_VERSION:
        finding = f"{shown} has format version {version}, and this assay knows versions up to {FORMAT_VERSION}"
        return Check("workspace", finding, f"upgrade assay; or {elsewhere}")
    nearest = folder
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        return Check("workspace", f"{shown} cannot be written, so results will not be kept", elsewhere)
    state = "can be made by the first run" if version is None else f"is writable, format version {version}"
    return Check("workspace", f"{shown} {state}")


def _target(declared: DeclaredTarget, root: str) -> Iterator[Check]:
    (target,) = bind([declared], root)
    if problem := target.problem:
        # A variable that is not set is this machine's lack. A file that cannot be read is the project's fault.
        if problem.path != declared.place.path:
            raise AssayError(problem.message, problem.path, problem.line, problem.column, problem.help)
        yield Check(target.name, problem.message, problem.help)
        return
    commands = {key: words for key, words in target.settings.items() if isinstance(words, tuple)}
    if service := target.service:
        commands |= {"service": service.command, "ready_command": service.ready_command, "stop": service.stop}
    checks = [_program(target, role, words, root) for role, words in commands.items() if words]
    yield from checks or [Check(target.name, "needs no program of its own, and no variable is missing")]


def _program(target: Target, role: str, words: Sequence[str], root: str) -> Check:
    """Only the program is named: its arguments may hold secrets."""
    program = words[0]
    search = from_the_root(target.env, os.environ, root).get("PATH")
    path = os.path.join(root, program) if "/" in program else shutil.which(program, path=search)
    if not path:
        return Check(target.name, f"{role} {program} is not on PATH", "install it, or give its full path")
    if problem := why_not_runnable(path, from_here(path)):
        return Check(target.name, f"{role} {problem.headline}", problem.help or "build it, or correct its path")
    if (interpreter := _found_by_env(path)) and not shutil.which(interpreter, path=search):
        return Check(target.name, f"{role} {program} needs {interpreter}, which is not on PATH", "install it")
    return Check(target.name, f"{role} {from_here(path)}")


def _found_by_env(script: str) -> str | None:
    """The NAME of `#!/usr/bin/env NAME`."""
    with contextlib.suppress(OSError), open(script, "rb") as file:
        words = file.readline(512).split()
        if len(words) == 2 and words[0] == b"#!/usr/bin/env":
            return os.fsdecode(words[1])
    return None
