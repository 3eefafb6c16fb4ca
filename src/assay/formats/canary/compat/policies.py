"""Running a generator's cases, and letting a plugin's launcher run any script's."""

import os
import string
from collections.abc import Sequence
from typing import Any

from assay import AssayError, TestCase, Verdict
from assay.formats.canary.compat.job import Job
from assay.formats.canary.compat.namespace import canary_importable
from assay.formats.canary.policy import ScriptPolicy
from assay.formats.canary.vvt.policy import VvtPolicy


class LaunchedPolicy(ScriptPolicy):
    """Stages and judges as for any script. Only the launch is the plugin's, if it gave a launcher."""

    def __init__(self, case: TestCase, job: Job) -> None:
        self._job = job
        self.launcher: Any = None
        # Plugins wrap and edit this.
        job.spec.command = [*self.command(case), *self.arguments(case)]
        self._own_command = list(job.spec.command)

    def runs_own_script(self, case: TestCase) -> bool:
        # A plugin's command may be a runner that finds the script's functions.
        return self.launcher is None and self._job.spec.command == self._own_command and super().runs_own_script(case)

    def launch(self, case: TestCase) -> int | None:
        job, launcher = self._job, self.launcher
        job.runner = lambda command: self._run_command(case, command)
        if launcher is None:
            return job.run_command(job.spec.command)
        with canary_importable(), job.in_environment():
            code = launcher.run(job) if hasattr(launcher, "run") else launcher.execute(job)
        if type(code) is not int:
            raise AssayError(f"{type(launcher).__name__} returned {code!r}, not an exit code", case.spec.path)
        # A launcher that starts its own process writes to the log file itself.
        if self._log and not self._log.size:
            case.stdout = job.read_output()[-65536:]
        return code

    def judge(self, case: TestCase, outcome: Any) -> Verdict:
        return Verdict(case.status, case.reason) if case.status else super().judge(case, outcome)

    def _run_command(self, case: TestCase, command: Sequence[str]) -> int | None:
        if not command or isinstance(command, str):
            remedy = "give its spec a list as `command`, or answer canary_runtest_launcher"
            raise AssayError(f"its command is {command!r}, so there is nothing to run", case.spec.path, help=remedy)
        return self._run(case, [str(word) for word in command]).exit_code


class LaunchedVvtPolicy(LaunchedPolicy, VvtPolicy):
    pass


class GeneratedPolicy(LaunchedPolicy):
    def setup(self, case: TestCase) -> None:
        self.log_name = os.path.basename(self._job.spec.stdout)
        for name, text in case.spec.env.items():
            # A target's value wins, and stays as it is.
            if case.env[name] == text:
                for key, ids in (("cpu_ids", self._job.cpu_ids), ("gpu_ids", self._job.gpu_ids)):
                    text = text.replace(f"%({key})s", ",".join(ids))
                case.env[name] = string.Template(text).safe_substitute(os.environ)
        for name in case.spec.settings["unset"]:
            case.env.pop(name, None)
        super().setup(case)

    def runs_own_script(self, case: TestCase) -> bool:
        return False

    def command(self, case: TestCase) -> list[str]:
        return list(case.spec.command)

    def arguments(self, case: TestCase) -> list[str]:
        return []
