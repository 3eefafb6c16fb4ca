"""Canary's `report cdash` and `report gitlab-mr`, as assay spells them."""

from assay import AssayError

_VARIABLES = {
    "--build": "CDASH_BUILD_NAME",
    "--site": "CDASH_SITE",
    "--track": "CDASH_GROUP",
    "--build-stamp": "CDASH_BUILD_STAMP",
    "-f": "CDASH_BUILD_FILE",
}


def dashboard_command(arguments: list[str]) -> list[str] | None:
    """The whole command for what follows `report`, or None if that is about no dashboard."""
    match arguments:
        case ["gitlab-mr", "create", *rest] | ["gitlab-mr", *rest]:
            return ["submit", "gitlab-mr", "--across-runs", *rest]
        case ["cdash", "post", *rest]:
            # A later --done wins.
            return ["submit", "cdash", "--no-done", *rest]
        case ["cdash", "summary" | "make-gitlab-issues" as action, *_]:
            raise AssayError(f"assay has no `report cdash {action}`: it writes to a dashboard, and reads none")
        case ["cdash", "create", *rest] | ["cdash", *rest]:
            return ["report", "--across-runs", *_create_arguments(rest)]
    return None


def _create_arguments(words: list[str]) -> list[str]:
    report, others = "cdash", []
    rest = list(words)
    while rest:
        word = rest.pop(0)
        flag, _, value = word.partition("=")
        if flag == "-d" and (value or rest):
            report = f"cdash={value or rest.pop(0)}"
        elif flag in _VARIABLES and (value or rest):
            others += ["--env", f"{_VARIABLES[flag]}={value or rest.pop(0)}"]
        else:
            others.append(word)
    return ["--report", report, *others]
