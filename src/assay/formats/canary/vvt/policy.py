"""Running a `.vvt` script, be it Python or shell."""

import json
import os

from assay import Problem, TestCase
from assay.files.text import read_bytes, read_text
from assay.formats.canary.environment import script_of
from assay.formats.canary.policy import ScriptPolicy
from assay.formats.canary.staging import write_own
from assay.formats.canary.vvt import util_files
from assay.formats.canary.vvt.script import interpreter_of, vvt_fault

_HELPERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "helpers")


class VvtPolicy(ScriptPolicy):
    log_name = "execute.log"
    skip_codes = (util_files.SKIP_CODE, 80)
    own_files = (util_files.PYTHON_FILE, util_files.SHELL_FILE)

    def prepare(self, case: TestCase) -> None:
        directory = str(case.workspace.directory)
        data, text = read_bytes(script_of(case), case.spec.path), read_text(script_of(case), case.spec.path)
        # Python takes a UTF-8 BOM and CRLF. Nothing takes UTF-16, and a shell takes none of the three.
        if text.encode() != data and (interpreter_of(text) or not json.detect_encoding(data).startswith("utf-8")):
            write_own(os.path.join(directory, os.path.basename(case.spec.path)), text.encode())
        util_files.write(case)
        # Last, so that a project's own script_util wins.
        folders = [*case.env.get("PYTHONPATH", directory).split(":"), *util_files.config_folders(case), _HELPERS]
        case.env["PYTHONPATH"] = ":".join(dict.fromkeys(folders))
        case.env["VVTEST_TIMEOUT"] = f"{case.timeout_s:.0f}"

    def command(self, case: TestCase) -> list[str]:
        interpreter = interpreter_of(read_text(script_of(case), case.spec.path))
        if interpreter and not case.spec.settings.get("script"):
            return [*interpreter, f"./{os.path.basename(case.spec.path)}"]
        return super().command(case)

    def fault(self, case: TestCase) -> Problem | None:
        return vvt_fault(script_of(case), case.spec.path, tuple(self.arguments(case)))
