"""Turning ctest's tests into specs, named as Canary names them."""

import contextlib
import glob
import hashlib
import os
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from assay import Artifact, AssayError, Collection, FixtureSpec, Request, Scope, Secrets, UnresolvedSpec
from assay.files.paths import relative, within
from assay.formats.ctest.inputs import Inputs
from assay.formats.ctest.links import Links
from assay.formats.ctest.listing import CTest, Test
from assay.formats.ctest.needs import needs_of, parameters_of
from assay.formats.ctest.options import CONFIGURATION
from assay.formats.ctest.source import FILE, SERVICES, BuildTree
from assay.formats.ctest.variables import pack

_DEFAULT_TIMEOUT_S = 1500.0
_NO_TIMEOUT_S = 1e7
_NAME_BYTES = 200
_READ_WHEN_RUN = (
    "FAIL_REGULAR_EXPRESSION",
    "PASS_REGULAR_EXPRESSION",
    "REQUIRED_FILES",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "TIMEOUT_AFTER_MATCH",
    "TIMEOUT_SIGNAL_GRACE_PERIOD",
    "TIMEOUT_SIGNAL_NAME",
    "WILL_FAIL",
)


def specs_of(tree: BuildTree, context: Collection) -> list[UnresolvedSpec]:
    tests = CTest(tree.top, context.request.option(CONFIGURATION), context.processes).tests()
    if not tests:
        return []
    inputs = Inputs(tree.top)
    default_timeout_s = _default_timeout(tree.top)
    seen: Counter[tuple[str, str]] = Counter()
    specs = []
    for test in tests:
        seen[test.folder, test.name] += 1
        nth = seen[test.folder, test.name]
        family = test.name if nth == 1 else f"{test.name}#{nth}"
        specs.append(_spec(test, family, tree, context.request, default_timeout_s, inputs))
    if any("GENERATED_RESOURCE_SPEC_FILE" in test.properties for test in tests):
        for test, spec in zip(tests, specs, strict=True):
            if test.properties.get("RESOURCE_GROUPS") and not spec.settings["groups"]:
                spec.settings = {**spec.settings, "lacks_resource_file": True}
    links = Links(tests, [str(spec.id) for spec in specs])
    for test, spec in zip(tests, specs, strict=True):
        spec.depends_on = () if spec.mask else links.of(test)
        if any(wanted.pattern == spec.id for wanted in spec.depends_on):
            remedy = "look at its DEPENDS; and no test may require a fixture that it sets up or cleans up"
            raise AssayError(f"dependency cycle: {spec.name} -> {spec.name}", spec.path, help=remedy)
    return specs


def _spec(
    test: Test, family: str, tree: BuildTree, request: Request, default_timeout_s: float, inputs: Inputs
) -> UnresolvedSpec:
    properties = test.properties
    config = request.option(CONFIGURATION)
    parameters = parameters_of(test)
    own_name = family + "".join(f".{key}={value}" for key, value in parameters.items())
    # A folder outside the tree has no place in its names.
    place = relative(test.folder if within(test.folder, tree.base) else tree.top, tree.base)
    prefix = "" if place == "." else f"{place}/"
    file = os.path.join(test.folder, FILE)
    folder = os.path.join(tree.top, properties.get("WORKING_DIRECTORY") or test.folder)
    identity = _identity(family, file, parameters, tree.root, config)
    needs, groups = needs_of(test, request)
    return UnresolvedSpec(
        name=prefix + own_name,
        id=identity,
        path=relative(file, tree.root),
        tags=list(dict.fromkeys(["ctest", *properties.get("LABELS", ())])),
        parameters=parameters,
        # ctest looks for the executable from the working folder, which an earlier test may have yet to make.
        command=test.command if os.path.isdir(folder) else (),
        env=pack(properties.get("ENVIRONMENT", ()), properties.get("ENVIRONMENT_MODIFICATION", ())),
        timeout_s=max(properties.get("TIMEOUT", default_timeout_s), 0) or _NO_TIMEOUT_S,
        timeout_is_default="TIMEOUT" not in properties,
        needs=needs,
        locks=properties.get("RESOURCE_LOCK", ()),
        exclusive=properties.get("RUN_SERIAL", False),
        fixtures=[FixtureSpec(SERVICES, "CTest fixtures", Scope.WORKER)] if "FIXTURES_SETUP" in properties else (),
        inputs=[relative(path, tree.root) for path in inputs.of(test, folder)],
        directory=prefix + _folder_name(own_name, identity, request.secrets),
        settings={name: properties[name] for name in _READ_WHEN_RUN if name in properties}
        | {
            "family": test.name,
            "number": test.number,
            "available": test.available,
            "config": config,
            "folder": relative(folder, tree.root),
            "groups": groups,
        },
        aliases=(own_name, test.name, relative(file, tree.base)),
        artifacts=[Artifact(_glob(folder, name)) for name in properties.get("ATTACHED_FILES", ())]
        + [Artifact(_glob(folder, name), "failure") for name in properties.get("ATTACHED_FILES_ON_FAIL", ())],
        mask="it is DISABLED" if properties.get("DISABLED") else None,
    )


def _glob(folder: str, name: str) -> str:
    return glob.escape(os.path.join(folder, name))


def _folder_name(name: str, identity: str, secrets: Secrets) -> str:
    """A test's name may be any text, and no two tests may share a log."""
    if "/" in name or name in ("", ".", "..") or len(os.fsencode(name)) > _NAME_BYTES:
        return f"{secrets.hide(name).replace('/', '_')[: _NAME_BYTES // 4]}-{identity[:8]}"
    return name


def _identity(family: str, file: str, parameters: Mapping[str, int], root: str, config: str | None) -> str:
    """Canary's id, unless that would confuse two configurations, or two repositories within the project."""
    anchor = _repository_of(os.path.dirname(file))
    path = relative(file, root if within(anchor, root) else anchor)
    pairs = sorted({"cpus": 1, **parameters}.items())
    text = family + path + "".join(f"{key}={value}" for key, value in pairs) + (config or "")
    return hashlib.sha256(os.fsencode(text)).hexdigest()


@lru_cache(maxsize=1024)
def _repository_of(folder: str) -> str:
    if folder == "/" or any(os.path.exists(f"{folder}/{mark}") for mark in (".git", ".repo", ".canary-root")):
        return folder
    return _repository_of(os.path.dirname(folder))


def _text_of(top: str, name: str) -> str:
    with contextlib.suppress(OSError), open(os.path.join(top, name), errors="replace") as file:
        return file.read()
    return ""


def _default_timeout(top: str) -> float:
    number = r"[0-9]{1,9}(?:\.[0-9]*)?"
    if text := os.environ.get("CTEST_TEST_TIMEOUT", "").strip():
        if not re.fullmatch(number, text):
            raise AssayError(f"CTEST_TEST_TIMEOUT is {text!r}", help="give a number of seconds")
        return float(text)
    for name in ("CTestConfiguration.ini", "DartConfiguration.tcl"):
        if setting := re.search(rf"(?m)^TimeOut: *({number})", _text_of(top, name)):
            return float(setting[1])
    return _DEFAULT_TIMEOUT_S
