"""What all the cases and fixtures of one worker have in common."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

import pluggy

from assay.execute.messages import Configure, FromWorker
from assay.files.search_paths import from_the_root
from assay.model.request import Target
from assay.model.results import EVIDENCE_FOLDER
from assay.model.specs import TestSpec
from assay.plan.fingerprints import Fingerprints
from assay.process.supervisor import Supervisor

if TYPE_CHECKING:
    from assay.observe.worker_side import Observed

# What would make a test check nothing, and still exit with 0: by variable, the part of its value that does.
_ALL = r"(?s).+"
_WORD = r"""('[^']*'|"[^"]*"|\S+)"""
_SWITCHES = {
    "PYTHONOPTIMIZE": _ALL,
    "NODE_NDEBUG": _ALL,
    "PERL_NDEBUG": _ALL,
    "GTEST_FILTER": _ALL,
    "GTEST_LIST_TESTS": _ALL,
    "GTEST_SHARD_INDEX": _ALL,
    "GTEST_TOTAL_SHARDS": _ALL,
    "SHELLOPTS": r":(noexec|onecmd)\b|^(noexec|onecmd)\b:?",
    "_JAVA_OPTIONS": r"(?<!\S)-(da|disableassertions)(:\S*)?(?!\S)",
    "PYTEST_ADDOPTS": r"(?<!\S)(--(co|collect-?only|setup-only|setup-plan|lf|last-failed)(?!\S)"
    rf"|(-[km]\s*|--(deselect|ignore|ignore-glob)[=\s]+){_WORD})",
    "GOFLAGS": rf"(?<!\S)--?(run|skip|list)={_WORD}",
    "NODE_OPTIONS": rf"(?<!\S)--test-(only|(name|skip)-pattern={_WORD})(?!\S)",
    "TESTBRIDGE_TEST_ONLY": _ALL,
}


def _drop_switches(keep: Collection[str]) -> None:
    """From this worker's own environment, so that whatever it starts is without them."""
    for name, pattern in _SWITCHES.items():
        if name in os.environ and name not in keep:
            os.environ[name] = re.sub(pattern, "", os.environ[name])
            if not os.environ[name].strip():
                del os.environ[name]
    if "MAKEFLAGS" in os.environ and "MAKEFLAGS" not in keep:
        os.environ["MAKEFLAGS"] = _without_make_switches(os.environ["MAKEFLAGS"])


def _without_make_switches(flags: str) -> str:
    """Without those that ignore errors or run nothing. make passes on its one-letter flags as the first word."""
    flags = re.sub(r"(?<!\S)--(ignore-errors|just-print|dry-run|recon|touch|question)(?!\S)", "", flags)
    letters = r"^[BLRSdeiknpqrstw]+(?!\S)|(?<!\S)-[BLRSdeiknpqrstw]+(?!\S)"
    return re.sub(letters, lambda word: re.sub("[inqt]", "", word[0]).rstrip("-"), flags)


class WorkerContext:
    """The request, the plugins, the supervisor and the way back to the coordinator."""

    def __init__(
        self,
        configuration: Configure,
        plugins: pluggy.PluginManager,
        supervisor: Supervisor,
        send: Callable[[FromWorker], None],
        observed: "Observed | None",
    ) -> None:
        self.observed = observed
        self.request = configuration.request
        self.number = configuration.worker
        self.shared = configuration.shared
        self.plugins = plugins
        self.has_start_hooks = bool(plugins.hook.assay_runteststart.get_hookimpls())
        self.has_finish_hooks = bool(plugins.hook.assay_runtest_finish.get_hookimpls())
        self.supervisor = supervisor
        self.send = send
        self.fingerprints = Fingerprints(self.request)
        self.home = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
        """The caller's folder, to which the worker returns after each case."""
        self.run_directory = configuration.run_directory
        self.evidence_folder = os.path.join(self.run_directory, EVIDENCE_FOLDER)
        _drop_switches(keep=self.request.variables)
        # A copy, so that a policy which changes os.environ does not change later cases.
        self._inherited = dict(os.environ)
        # A cluster's worker has variables that the coordinator has not seen.
        self.request.secrets.learn(os.environ)
        self._searched = dict(self._inherited)

    def variables(self, spec: TestSpec | None, target: Target | None) -> dict[str, str]:
        variables = dict(self._inherited)
        if spec:
            self.request.secrets.learn(spec.env)
            variables.update(spec.env)
        if target:
            variables.update(from_the_root(target.env, self._inherited, self.request.root))
        return variables

    def learn_secrets(self, variables: Mapping[str, str]) -> None:
        """Learn the secrets among a case's or a fixture's variables. Most are the same as the last one's."""
        if variables != self._searched:
            searched = self._searched.get
            self.request.secrets.learn({name: value for name, value in variables.items() if searched(name) != value})
            self._searched = dict(variables)

    def directory(self, spec: TestSpec, target: str | None) -> str | None:
        if spec.directory is None:
            return None
        # Leading `..` parts fall away at the root, so that no spec can write outside the run's folder.
        return os.path.join(self.run_directory, target or "", os.path.normpath("/" + spec.directory).lstrip("/"))
