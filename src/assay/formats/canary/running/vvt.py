"""Running a `.vvt` script, be it Python or shell, with the `vvtest_util` files that tell it of its case."""

import contextlib
import fnmatch
import glob
import json
import keyword
import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from assay import Problem, Secrets, TestCase
from assay.files.paths import absolute
from assay.files.text import read_bytes, read_text
from assay.formats.canary import user_plugin
from assay.formats.canary.constants import RUNTIME
from assay.formats.canary.dialect import VVTEST, config_folders, options_of
from assay.formats.canary.expanding.parameters import spellings
from assay.formats.canary.options import REBASELINE
from assay.formats.canary.running.judging import DIFF_CODE
from assay.formats.canary.running.lockfile import canary_names
from assay.formats.canary.running.policy import ANALYSIS_ONLY, ScriptPolicy
from assay.formats.canary.running.staging import UNMASKED, script_of, write_own, write_unmasked
from assay.formats.canary.running.vacuous import interpreter_of, vvt_fault
from assay.formats.canary.running.vvt_session import PROLOGUE_VARIABLES

_HELPERS = os.path.join(RUNTIME, "vvt_helpers")
SKIP_CODE = 63
_IS_BASELINE = "ASSAY_IS_BASELINE"
PYTHON_FILE = "vvtest_util.py"
SHELL_FILE = "vvtest_util.sh"

# A sourced file sees the arguments of the script that sources it.
_SHELL_ARGUMENTS = """\
NUMCMDLINE=$#
_vvtest_arguments=$(printf '<%s>' "$@")
cmdline_option() { case $_vvtest_arguments in *"<$1>"*) return 0 ;; esac; return 1; }
"""
# What ends a file whose secrets are masked.
_LOAD_UNMASKED = {
    PYTHON_FILE: f"""\
if "{UNMASKED}" in os.environ:
    with open(os.path.join(os.environ["{UNMASKED}"], "{PYTHON_FILE}"), "rb") as _unmasked:
        exec(_unmasked.read())
""",
    SHELL_FILE: f'if [ -n "${{{UNMASKED}-}}" ]; then . "${UNMASKED}/{SHELL_FILE}"; fi\n',
}


class VvtPolicy(ScriptPolicy):
    log_name = "execute.log"
    skip_codes: tuple[int, ...] = (SKIP_CODE, 80)
    own_files = (PYTHON_FILE, SHELL_FILE)

    _program: tuple[str, ...] = ()
    """What the user plugin chose to run the script with."""
    _is_preloaded = False

    def setup(self, case: TestCase) -> None:
        if _is_vvtest(case):
            self.skip_codes = (SKIP_CODE,)
        case.env.pop(_IS_BASELINE, None)
        case.env.update(case.shared.get(PROLOGUE_VARIABLES, {}))
        super().setup(case)

    def prepare(self, case: TestCase) -> None:
        directory = str(case.workspace.directory)
        data = read_bytes(script_of(case), case.spec.path)
        text = read_text(script_of(case), case.spec.path)
        # Python takes a UTF-8 BOM and CRLF. Nothing takes UTF-16, and a shell takes none of the three.
        if text.encode() != data and (interpreter_of(text) or not json.detect_encoding(data).startswith("utf-8")):
            write_own(os.path.join(directory, os.path.basename(case.spec.path)), text.encode())
        write_util_files(case)
        _link_earlier_dependencies(case)
        searched = _without_colon(case, directory)
        # Last, so that a project's own script_util wins.
        folders = [searched, *case.env.get("PYTHONPATH", directory).split(":"), *_config_folders(case), _HELPERS]
        case.env["PYTHONPATH"] = ":".join(dict.fromkeys(folders))
        case.env["VVTEST_TIMEOUT"] = f"{case.timeout_s:.0f}"
        programs = [searched, *_config_folders(case), *case.env["PATH"].split(":")]
        case.env["PATH"] = ":".join(dict.fromkeys(programs))
        if not self._is_preloaded:
            self._program = _preload(case)
            self._is_preloaded = True

    def command(self, case: TestCase) -> list[str]:
        if script := case.spec.settings.get("script"):
            return self._start(case, script)
        name = f"./{os.path.basename(case.spec.path)}"
        if self._program:
            return [*self._program, name]
        text = read_text(script_of(case), case.spec.path)
        interpreter = interpreter_of(text)
        if _is_vvtest(case):
            is_obeyed = text.startswith("#!") and os.access(script_of(case), os.X_OK)
            interpreter = tuple(text.partition("\n")[0][2:].strip().split(None, 1)) if is_obeyed else ()
        return [*interpreter, name] if interpreter else super().command(case)

    def baseline_command(self, case: TestCase, flag: str) -> list[str]:
        of_composite = [case.spec.settings["flag"]] if case.spec.settings.get("flag") else []
        if flag.startswith("-"):
            return [*self.command(case), *of_composite, flag]
        # Such a script has no flag by which to tell.
        return ["env", f"{_IS_BASELINE}=1", *self._start(case, os.path.basename(flag)), *of_composite]

    def _start(self, case: TestCase, script: str) -> list[str]:
        """For an analyze or a baseline script, which is linked into the case's directory."""
        if self._program:
            return [*self._program, f"./{script}"]
        if os.access(os.path.join(str(case.workspace.directory), script), os.X_OK):
            return [f"./{script}"]
        return [sys.executable, f"./{script}"]

    def source(self, case: TestCase) -> bytes | str:
        return read_text(script_of(case), case.spec.path)

    def fault(self, case: TestCase) -> Problem | None:
        return vvt_fault(script_of(case), case.spec.path, as_vvtest=_is_vvtest(case))


def _is_vvtest(case: TestCase) -> bool:
    return case.spec.settings.get("dialect") == VVTEST


def _config_folders(case: TestCase) -> list[str]:
    return config_folders(case.env.get("VVTEST_CONFIGDIR", ""), case.request.root)


def _without_colon(case: TestCase, directory: str) -> str:
    """A name for the directory that PATH and PYTHONPATH can hold."""
    if ":" not in directory:
        return directory
    link = os.path.join(case.workspace.scratch(), "directory")
    with contextlib.suppress(FileExistsError):
        os.symlink(directory, link)
    return link


def _preload(case: TestCase) -> tuple[str, ...]:
    """Let the user plugin change the case's variables. Returns what it wants the script to be run with."""
    plugin = user_plugin.load_plugin(case.request.root)
    if not (plugin and plugin.has("test_preload")):
        return ()
    described = user_plugin.describe(case.spec, case.request)
    if label := case.spec.settings.get("preload"):
        described["preload"] = label
    with contextlib.chdir(str(case.workspace.directory)), user_plugin.with_variables(case.env):
        program = plugin.call("test_preload", described)
    case.request.secrets.learn(case.env)
    if program is None:
        return ()
    if not (isinstance(program, str) and program.strip()):
        raise plugin.error(f"test_preload() returned {program!r}", "return a program's path, or None")
    return (sys.executable, program) if program.endswith(".py") else (program,)


def _link_earlier_dependencies(case: TestCase) -> None:
    """vvtest has one tree for all its runs, so scripts reach a dependency as `../name` even if it ran earlier."""
    test_root = str(case.workspace.directory).removesuffix(os.path.normpath(f"/{case.spec.directory}"))
    for spec, result in case.dependencies:
        if not (spec.directory and result.directory):
            continue
        below_root = os.path.normpath(f"/{spec.directory}")
        # The cases in a folder of this name would be led into the earlier run.
        if os.path.isdir(
            os.path.join(os.path.dirname(absolute(spec.path, case.request.root)), os.path.basename(below_root))
        ):
            continue
        link = test_root + below_root
        with contextlib.suppress(FileExistsError):
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(absolute(result.directory, case.request.root), link)


def write_util_files(case: TestCase) -> None:
    directory = str(case.workspace.directory)
    facts = _facts(case, directory)
    baseline_flags = [flag for _, _, flag in case.spec.settings.get("baselines", ()) if flag]
    switches = {"opt_analyze": [ANALYSIS_ONLY], "is_analysis_only": [ANALYSIS_ONLY], "is_baseline": baseline_flags}
    # Python would trust what it compiled for an earlier stage, if size and second are the same.
    if not os.path.islink(os.path.join(directory, "__pycache__")):
        for compiled in glob.glob("__pycache__/vvtest_util.*", root_dir=directory):
            os.unlink(os.path.join(directory, compiled))
    for name, render in ((PYTHON_FILE, _python), (SHELL_FILE, _shell)):
        whole = shown = render(case, facts, switches, Secrets())
        if case.request.secrets:
            shown = render(case, facts, switches, case.request.secrets)
        if shown != whole:
            write_unmasked(case, name, _encoded(whole))
            shown += _LOAD_UNMASKED[name]
        path = os.path.join(directory, name)
        # A rebaseline knows nothing of dependencies, so it keeps the files of the run.
        if not (case.request.option(REBASELINE) and os.path.exists(path)):
            write_own(path, _encoded(shown))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _facts(case: TestCase, directory: str) -> dict[str, Any]:
    spec, file = case.spec, script_of(case)
    names = canary_names(spec, case.request.root)
    below_root = os.path.normpath(f"/{spec.directory}")
    test_root = directory.removesuffix(below_root)
    facts = {
        "NAME": names.family,
        "TESTID": spec.aliases[-1] if _is_vvtest(case) and "stage" in spec.settings else spec.name,
        "JOBID": spec.id,
        "CASEID": spec.id,
        "PLATFORM": spec.settings.get("platform", sys.platform),
        "COMPILER": "UNKNOWN@UNKNOWN",
        "TESTROOT": test_root,
        "SRCDIR": os.path.dirname(file),
        "VVTESTSRC": "",
        "PROJECT": "",
        "CONFIGDIR": _config_folders(case),
        "OPTIONS": options_of(case.request),
        "OPTIONS_OFF": [],
        "KEYWORDS": spec.tags,
        "TIMEOUT": round(case.timeout_s) if _is_vvtest(case) else case.timeout_s,
        "diff_exit_status": DIFF_CODE,
        "skip_exit_status": SKIP_CODE,
        "is_analyze": bool(spec.settings.get("multicase")),
        "DEPDIRS": _directories(case, {dependency.id for dependency in spec.dependencies}),
        "exec_dir": directory,
        "exec_root": test_root,
        "exec_path": below_root[1:],
        "file_root": names.file_root,
        "file_dir": os.path.dirname(file),
        "file_path": names.file_path,
    }
    for name, kind in (("np", "cpus"), ("ndevice", "gpus")):
        held = [share.id for share in case.resources if share.type == kind]
        facts[f"RESOURCE_{name}"] = len(held)
        facts[f"RESOURCE_IDS_{name}"] = [int(one) if one.isdecimal() else one for one in held]
        total = sum(sum(node.resources.get(kind, {}).values()) for node in case.request.pool)
        facts[f"RESOURCE_TOTAL_{name}"] = max(total, len(held))
    return facts


def _directories(case: TestCase, ids: set[str]) -> list[str]:
    upstream = case.dependencies
    if _is_vvtest(case):
        # Not by the whole path, which begins with the run that each comes from.
        upstream = sorted(upstream, key=lambda one: one.spec.directory or "")
    found = (result.directory for spec, result in upstream if spec.id in ids)
    return list(dict.fromkeys(absolute(directory, case.request.root) for directory in found if directory))


def _directories_by_pattern(case: TestCase) -> dict[str, list[str]]:
    specs = {spec.id: spec for spec, _ in case.dependencies}
    ids: dict[str, set[str]] = {}
    for dependency in case.spec.dependencies:
        spec = specs.get(dependency.id)
        if spec and dependency.pattern:
            names = (spec.id, spec.name, *spec.aliases)
            words = dependency.pattern.split()
            # A word may be a path from the test's folder, or only the end of a name.
            ends = {word: "*" + os.path.normpath(f"/{word}")[1:] for word in words}
            matching = [word for word in words if word in names or fnmatch.filter(names, ends[word])]
            for word in matching or [dependency.pattern]:
                ids.setdefault(word, set()).add(spec.id)
    return {pattern: sorted(_directories(case, matched)) for pattern, matched in ids.items()}


def _python(case: TestCase, facts: Mapping[str, Any], switches: Mapping[str, list[str]], secrets: Secrets) -> str:
    values = {**facts, "DEPDIRMAP": _directories_by_pattern(case), "PARAM_DICT": case.spec.parameters}
    for table in case.spec.settings.get("paramsets", ()):
        rows = [row[0] if len(row) == 1 else row for row in table["values"]]
        values["_".join(["PARAM", *table["keys"]])] = rows
    lines = ["import os", "import sys"]
    lines += [f"{name} = any(flag in sys.argv[1:] for flag in {flags!a})" for name, flags in switches.items()]
    # The trip through JSON turns frozen data into plain lists and dicts.
    hidden = secrets.hide_in_data(values | dict(case.spec.parameters))
    lines.append(f"is_baseline = is_baseline or {_IS_BASELINE!a} in os.environ")
    for name, value in json.loads(json.dumps(hidden)).items():
        variable = f"globals()[{name!a}]" if keyword.iskeyword(name) else name
        lines.append(f"{variable} = {value!a}")
    return "\n".join([*lines, ""])


def _shell(case: TestCase, facts: Mapping[str, Any], switches: Mapping[str, list[str]], secrets: Secrets) -> str:
    spelled = spellings(case.spec)
    values = {**facts, "CONFIGDIR": ":".join(facts["CONFIGDIR"]), "TIMEOUT": f"{case.timeout_s:.0f}"}
    values |= {"PYTHONEXE": sys.executable, "PARAM_DICT": [f"{name}/{text}" for name, text in spelled.items()]}
    if tables := case.spec.settings.get("paramsets"):
        variants = [spellings(spec) for spec, _ in case.dependencies]
        for keys in (table["keys"] for table in tables):
            rows = ("/".join(variant[key] for key in keys) for variant in variants if variant.keys() >= set(keys))
            values["_".join(["PARAM", *keys])] = list(dict.fromkeys(rows))
    lines = [_SHELL_ARGUMENTS]
    for name, flags in switches.items():
        lines += [f"{name}=0", *(f"if cmdline_option {shlex.quote(flag)}; then {name}=1; fi" for flag in flags)]
    lines.append(f"is_baseline=${{{_IS_BASELINE}:-$is_baseline}}")
    for name, value in (values | spelled).items():
        if name.isascii():
            lines.append(f"{name}={shlex.quote(secrets.hide_whole(_as_text(value)))}")
    helpers = (os.path.join(folder, "script_util.sh") for folder in (_HELPERS, *reversed(facts["CONFIGDIR"])))
    lines += [f". {shlex.quote(path)}" for path in helpers if os.path.isfile(path)]
    return "\n".join([*lines, ""])


def _as_text(value: Any) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return " ".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)
