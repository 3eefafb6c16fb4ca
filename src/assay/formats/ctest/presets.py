"""A test preset of CMakePresets.json, as the flags of `assay ctest` that it stands for."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping
from typing import Any, NamedTuple

from assay import AssayError, suggestion
from assay.files.json_text import value_at
from assay.files.text import read_text

_FILES = ("CMakeUserPresets.json", "CMakePresets.json")
_MACRO = re.compile(r"\$(env|penv|)\{([^{}]*)\}")
# A flag's parameter, by the place of its field in a preset.
_FIELDS = {
    "configuration": "config",
    "filter.include.name": "include",
    "filter.include.useUnion": "union",
    "filter.exclude.name": "exclude",
    "filter.exclude.fixtures.any": "no_fixtures",
    "filter.exclude.fixtures.setup": "no_setups",
    "filter.exclude.fixtures.cleanup": "no_cleanups",
    "output.outputOnFailure": "output_on_failure",
    "output.outputJUnitFile": "junit",
    "output.quiet": "quiet",
    "execution.stopOnFailure": "stop_on_failure",
    "execution.jobs": "jobs",
    "execution.resourceSpecFile": "resource_file",
    "execution.scheduleRandom": "shuffled",
    "execution.timeout": "timeout",
    "execution.noTestsAction": "no_tests",
    "execution.showOnly": "show_only",
}


class Preset(NamedTuple):
    flags: dict[str, Any]
    """By the names of the command's parameters."""
    environment: dict[str, str]


def read_preset(name: str) -> Preset:
    """From the files in the current folder."""
    _check_usable(name)
    tests, configures = _read_files()
    test = _with_inherited(tests, name)
    configure = _with_inherited(configures, test["configurePreset"])
    environment = test.get("environment", {})
    if test.get("inheritConfigureEnvironment", True):
        environment = configure.get("environment", {}) | environment
    macros = _Macros(test, environment, configure.get("generator", ""))
    of_configure = _Macros(configure, configure.get("environment", {}), configure.get("generator", ""))

    def field(place: str) -> Any:
        value: Any = test
        for key in place.split("."):
            value = (value or {}).get(key)
        return macros.expand(value) if isinstance(value, str) else value

    flags = {parameter: field(place) for place, parameter in _FIELDS.items()}
    flags["test_dir"] = of_configure.expand(configure.get("binaryDir", ""))
    flags["labels"] = tuple(filter(None, [field("filter.include.label")]))
    flags["not_labels"] = tuple(filter(None, [field("filter.exclude.label")]))
    flags["numbers"] = _numbers(field("filter.include.index"))
    flags["verbose"] = field("output.verbosity") in ("verbose", "extra")
    if flags["jobs"] == "":
        flags["jobs"] = 0
    if repeat := field("execution.repeat"):
        flags["repeat"] = f"{repeat['mode']}:{repeat['count']}"
    variables = {key: macros.expand(value) for key, value in environment.items() if value is not None}
    return Preset(flags, variables)


def _check_usable(name: str) -> None:
    """ctest checks the files, and lists only the presets that are neither hidden nor off by their condition."""
    asked = subprocess.run(["ctest", "--list-presets"], stdin=subprocess.DEVNULL, capture_output=True)
    if asked.returncode:
        complaint = " ".join(os.fsdecode(asked.stderr).split())
        found = " or ".join(filter(os.path.isfile, _FILES))
        remedy = f"correct {found}" if found else "start in the folder of CMakePresets.json"
        raise AssayError(f"ctest cannot read the presets: {complaint}", help=remedy)
    names = re.findall(r'(?m)^  "(.*?)"(?: +- .*)?$', os.fsdecode(asked.stdout))
    if name not in names:
        remedy = suggestion(name, names, "`assay ctest --list-presets` shows those that can be used")
        raise AssayError(f"there is no usable test preset named {name!r}", help=remedy)


def _read_files() -> tuple[dict[str, Any], dict[str, Any]]:
    """The test presets and the configure presets, by their names."""
    tests: dict[str, Any] = {}
    configures: dict[str, Any] = {}
    paths = [os.path.abspath(name) for name in _FILES if os.path.isfile(name)]
    for path in paths:
        document = value_at(read_text(path, path).lstrip())
        origin = {"fileDir": os.path.dirname(path)}
        tests |= {preset["name"]: preset | origin for preset in document.get("testPresets", ())}
        configures |= {preset["name"]: preset | origin for preset in document.get("configurePresets", ())}
        for name in document.get("include", ()):
            included = os.path.normpath(os.path.join(origin["fileDir"], _Macros(origin, {}, "").expand(name)))
            if included not in paths:
                paths.append(included)
    return tests, configures


def _with_inherited(presets: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A preset's own fields win, and then those of its earlier parents."""
    preset: dict[str, Any] = presets[name]
    parents = preset.get("inherits", [])
    for parent in [parents] if isinstance(parents, str) else parents:
        preset = _merged(preset, _with_inherited(presets, parent))
    return preset


def _merged(own: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    merged = inherited | own
    # Other objects, such as `index` and `fixtures`, are inherited whole or not at all.
    for key in ("environment", "output", "execution", "filter", "include", "exclude"):
        if isinstance(own.get(key), dict) and isinstance(inherited.get(key), dict):
            merged[key] = _merged(own[key], inherited[key])
    return merged


def _numbers(index: str | Mapping[str, Any] | None) -> str | None:
    """As -I takes them."""
    if index is None or isinstance(index, str):
        return index
    limits = [index.get(key, "") for key in ("start", "end", "stride")]
    return ",".join(map(str, [*limits, *index.get("specificTests", ())]))


class _Macros:
    """What `${...}`, `$env{...}` and `$penv{...}` mean in one preset."""

    def __init__(self, preset: Mapping[str, Any], environment: Mapping[str, str | None], generator: str) -> None:
        source = os.getcwd()
        self._environment = environment
        self._values = {
            "sourceDir": source,
            "sourceParentDir": os.path.dirname(source),
            "sourceDirName": os.path.basename(source),
            "presetName": preset.get("name", ""),
            "generator": generator,
            "hostSystemName": platform.system(),
            "fileDir": preset["fileDir"],
            "dollar": "$",
            "pathListSep": os.pathsep,
        }

    def expand(self, text: str) -> str:
        return _MACRO.sub(self._value, text)

    def _value(self, macro: re.Match[str]) -> str:
        kind, name = macro.groups()
        if not kind:
            if name not in self._values:
                raise AssayError(f"assay does not know the macro {macro[0]} of a preset", help="write its value out")
            return str(self._values[name])
        own = self._environment.get(name) if kind == "env" else None
        return os.environ.get(name, "") if own is None else self.expand(own)
