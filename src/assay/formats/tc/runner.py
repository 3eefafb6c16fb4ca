"""The command that starts a suite's runner, and the variables that a suite's programs get."""

from collections.abc import Mapping, Sequence
from typing import Any

from assay import BrokenTest, Target
from assay.files.paths import CONFIG_NAME, absolute
from assay.process.programs import resolve_command

# A program that serves many scenarios lacks some of these.
_NOT_ALWAYS_SET = ("TC_SUITE_PATH", "TC_SCENARIO", "TC_CASE_NAME", "TC_DATA_DIR", "TC_WORKSPACE", "TC_SHARED_DIR")


def runner_command(frozen: Mapping[str, Any], root: str, target: Target | None) -> list[str]:
    """The target's runner, or the suite's. The caller's folder may be any, so its paths become absolute."""
    if target and (words := target.settings.get("runner")):
        return resolve_command(words, root)
    if command := frozen.get("command"):
        return ["/bin/sh", "-c", f'{command} "$@"', "command"]
    return [f"{absolute(frozen['suite'], root)}/run"]


def suite_variables(frozen: Mapping[str, Any], root: str) -> dict[str, str]:
    return {"TC_SUITE_PATH": absolute(frozen["suite"], root), "TC_ROOT": absolute(frozen["test_root"], root)}


def with_project_variables(
    env: Mapping[str, str], templates: Sequence[tuple[str, str]], target: Target | None, exported: Mapping[str, str]
) -> dict[str, str]:
    """`env` with the variables of `[tc.env]`, which give way to the target's and to those that hooks have exported."""
    filled = dict(env)
    if not templates:
        return filled
    from assay.files.variables import UnsetVariable, expand

    may_be_unset = {"TC_HOOK_TYPE", *(() if "TC_SCENARIO" in env else _NOT_ALWAYS_SET)}
    for name, template in templates:
        if name in exported or (target and name in target.env):
            continue
        try:
            filled[name] = expand(template, filled)
        except UnsetVariable as unset:
            if str(unset) not in may_be_unset:
                remedy = f"set it, or give a default, as in ${{{unset}:-text}}"
                raise BrokenTest(f"tc.env.{name} uses {unset}, which is not set", CONFIG_NAME, help=remedy) from None
            may_be_unset.add(name)
    return filled
