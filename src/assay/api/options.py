"""assay's own options, and the check of those that a caller gives. Formats declare theirs in the same way."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_args

from assay.files.durations import parse_duration
from assay.model.options import Option
from assay.model.problems import AssayError, suggestion
from assay.model.request import Only
from assay.plugins.formats import Format
from assay.report.files import KIND_NAMES, default_file

COLOURS = {"auto": None, "always": True, "never": False}
GPU_BACKENDS = ("auto", "nvidia", "amd", "none")


class UnknownOption(AssayError, TypeError):
    """Bad usage, and also what Python raises for a keyword argument that a function does not take."""


def _pairs(texts: Iterable[str], shape: str) -> dict[str, str]:
    """From `a=1,b=2`, given any number of times."""
    pairs = {}
    for part in (part for text in texts for part in text.split(",")):
        key, _, value = part.partition("=")
        if not (key and value):
            raise ValueError(f"{part!r} should look like {shape}")
        pairs[key] = value
    return pairs


def _spell_pairs(pairs: Mapping[str, float]) -> list[str]:
    return [f"{key}={number:g}" for key, number in pairs.items()]


def _counts(texts: Iterable[str]) -> dict[str, int]:
    counts = {}
    for kind, count in _pairs(texts, "gpus=4").items():
        if not re.fullmatch(r"[0-9]{1,9}", count):
            raise ValueError(f"the count of {kind} is {count!r}, not a whole number")
        counts[kind] = int(count)
    return counts


def _shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text):
        return int(match[1]), int(match[2])
    raise ValueError(f"{text!r} should look like 2/5")


def _plain_limit(texts: Iterable[str]) -> float | None:
    limits = [parse_duration(part) for text in texts for part in text.split(",") if "=" not in part]
    return limits[-1] if limits else None


def _keyed_limits(texts: Iterable[str]) -> dict[str, float] | None:
    keyed = [part for text in texts for part in text.split(",") if "=" in part]
    pairs = _pairs(keyed, "T or KEY=T")
    return {"all" if key == "*" else key: parse_duration(limit) for key, limit in pairs.items()} or None


def _variables(texts: Iterable[str]) -> dict[str, str]:
    variables = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ValueError("it should look like VAR=value")
        variables[name] = value
    return variables


def _reports(texts: Iterable[str]) -> list[tuple[str, str]]:
    wanted = []
    for text in texts:
        kinds, equals, path = text.partition("=")
        if equals:
            wanted.append((kinds, path))
        else:
            wanted += [(kind, default_file(kind)) for kind in kinds.split(",")]
    return wanted


def _option(spelling: str, help: str, **fields: Any) -> Option[Any]:
    """Few of assay's own options change how a case ends."""
    return Option(spelling, help=help, **{"affects_verdict": False, **fields})


# fmt: off
# Each one's name is also its field in `Request`, unless `api/request.py` or `cli/run.py` turns it into something else.
OPTIONS: Sequence[Option[Any]] = (
    _option("-k", "Select by name or tag: 'login and not slow'.",
            name="keywords", metavar="EXPR", multiple=True, stage="select", common=True),
    _option("--tags", "Select cases with this tag (any of a,b).",
            metavar="TAG", multiple=True, stage="select", common=True),
    _option("--target", "A target from assay.toml, or all.",
            name="targets", metavar="NAME", multiple=True, stage="select", common=True),
    _option("--only", "failed, not_pass, not_run or changed.",
            metavar="WHICH", choices=get_args(Only), common=True),
    _option("-j", "Cases at a time.  [default: all cores]",
            also=["--workers"], name="jobs", metavar="N", type=int, stage="plan", common=True),
    _option("--timeout", "Each case's limit: 30, 0.5s, 5m.",
            metavar="T", multiple=True, type=float, parse=_plain_limit, spell=lambda limit: [f"{limit:g}"],
            stage="plan", common=True, in_rerun=True),
    _option("--timeout", "",
            name="timeouts", multiple=True, type=Mapping, parse=_keyed_limits, spell=_spell_pairs,
            stage="plan", in_rerun=True),
    _option("--fail-fast", "Stop at the first bad case.", flag=True, common=True),
    _option("--retries", "Try a failed case up to N more times.", metavar="N", type=int, common=True),
    _option("--update", "Record actual output as expected.", flag=True, common=True),
    _option("--report", f"Write {', '.join(KIND_NAMES)}; - is stdout.",
            name="reports", metavar="KIND=FILE", multiple=True, type=Mapping | list | tuple, parse=_reports,
            common=True),
    _option("--watch", "Then rerun what each saved file affects.", flag=True, stage="show", common=True),
    _option("-v", "List every case and suite.",
            also=["--verbose"], name="verbose", flag=True, type=int, stage="show", common=True),
    _option("-q", "Show only what is bad.",
            also=["--quiet"], name="quiet", flag=True, type=int, stage="show", common=True),

    _option("-p", "Select by parameters: 'n>2 and mode!=fast'.",
            name="parameters", metavar="EXPR", multiple=True, stage="select"),
    _option("--owner", "Select cases with this owner.", name="owners", metavar="NAME", multiple=True, stage="select"),
    _option("--cause", "Select the cases of a cause that a run has shown.",
            name="causes", metavar="ID[@FILE.json]", multiple=True, stage="select"),
    _option("--regex", "Select by the text of a test's files.", metavar="RE", stage="select"),
    _option("--all", "Also search below a suite that is named.", name="recursive", flag=True, stage="plan"),
    _option("--shard", "Take the I-th of N parts.", metavar="I/N", type=tuple | list, parse=_shard, stage="plan"),
    _option("--cached", "Run the specs that the workspace holds.", flag=True),
    _option("--tag", "Store the selected cases under this name.", metavar="NAME"),
    _option("-P", "pedantic: run nothing if a file cannot be loaded. permissive: only warn of it.",
            also=["--parsing-policy"], name="parsing_policy", metavar="POLICY", choices=["pedantic", "permissive"]),
    _option("--empty-ok", "Exit 0 if no case is selected.", flag=True, stage="show"),

    _option("-r", "Size the resource pool.",
            also=["--resource"], name="resources", metavar="TYPE=N", multiple=True, type=Mapping, parse=_counts,
            spell=_spell_pairs, stage="plan", in_rerun=True),
    _option("--oversubscribe", "Multiply a resource's slots.",
            metavar="TYPE=N", multiple=True, type=Mapping, parse=_counts, spell=_spell_pairs,
            stage="plan", in_rerun=True),
    _option("--resource-pool-file", "Read the pool from a file.",
            name="pool_file", metavar="FILE", stage="plan", in_rerun=True),
    _option("--gpu-backend", f"{', '.join(GPU_BACKENDS)}.",
            metavar="NAME", type=str, parse=str.lower, stage="plan", in_rerun=True),
    _option("--pin-cpus", "Keep each case on the CPUs that it was given.", flag=True, in_rerun=True),
    _option("--cluster", "Run on Dask: local:N, tls://HOST:PORT or slurm.", metavar="WHERE"),
    _option("cluster_settings", "Settings that take the place of those under [cluster].", type=Mapping),

    _option("--repeat-after-timeout", "Try a case that timed out up to N more times.",
            name="timeout_retries", metavar="N", type=int),
    _option("--repeat-until-fail", "Run each case N times, or until it is bad.",
            name="repeat", metavar="N", type=int, in_rerun=True),
    _option("reuse_dependencies", "Run a dependency only if it has no good result.", flag=True),
    _option("reuse_directories", "Work in the directories that the last run left.", flag=True),
    _option("unstored", "Leave the stored results as they are.", flag=True),

    _option("--output", "What goes to stdout: human, json or jsonl.",
            metavar="KIND", choices=["human", "json", "jsonl"], stage="show"),
    _option("--color", "auto, always or never.", metavar="WHEN", choices=list(COLOURS), stage="show"),
    _option("--show-capture", "End with bad cases' output: o, e or oe.",
            metavar="[STREAMS]", choices=["o", "e", "oe", "no"], optional_value=("o|e|oe|no", "oe"), stage="show"),
    _option("--durations", "End with the N slowest cases.",
            metavar="[N]", type=int, optional_value=("-?[0-9]+", "10"), stage="show"),
    _option("--view", "What TestResults/ shows: mode=copy,only=failed.",
            metavar="KEY=VALUE", multiple=True, type=Mapping, parse=lambda texts: _pairs(texts, "mode=copy")),
    _option("--archive", "Pack the cases' logs and artifacts.", metavar="FILE"),
    _option("--teardown", "Empty good cases' directories.", also=["--post-clean"], flag=True),
    _option("-w", "First empty the workspace.", name="wipe", flag=True),

    _option("--workspace", "Keep results here, not in .assay/.",
            metavar="DIR", envvar="ASSAY_WORKSPACE", stage="project"),
    _option("--plugin", "Load a plugin: a module or a .py file.",
            name="plugins", metavar="MODULE", multiple=True, stage="project", in_rerun=True),
    # Not in the rerun line: its value may be a secret that nothing gives away.
    _option("--env", "Set a variable.",
            name="variables", metavar="VAR=VALUE", multiple=True, type=Mapping, parse=_variables,
            stage="project", affects_verdict=True, in_rerun=False),
)
# fmt: on


def declared_options(formats: Iterable[Format]) -> Iterator[tuple[Format | None, Option[Any]]]:
    """Each option with its format, which is None for assay's own. Refuses two that could not be told apart."""
    owners: dict[str, Format | None] = {}
    everything: list[tuple[Format | None, Option[Any]]] = [(None, option) for option in OPTIONS]
    everything += [(format, option) for format in formats for option in format.options]
    for format, option in everything:
        for word in (option.name, option.spelling, *option.also):
            owner = owners.setdefault(word, format)
            if format and owner is not format:
                other = f"the format {owner.name}" if owner else "assay itself"
                raise AssayError(f"the format {format.name} declares {word}, as {other} does", help="rename it")
        yield format, option


def check_options(given: Mapping[str, Any], formats: Iterable[Format], *, allow_extra: bool) -> dict[str, Any]:
    """The options that are set, checked, with those that they imply. `extra` holds options as any others.

    With `allow_extra`, it may also hold switches that nothing declares, for a plugin that is only hooks.
    """
    declared = {option.name: option for _, option in declared_options(formats)}
    extra = given.get("extra") or {}
    values = {}
    for name, value in {**extra, **given}.items():
        if name in declared:
            values[name] = _checked(declared[name], value)
        elif name in extra and allow_extra and not _is_misspelt(name, declared):
            values[name] = value
        elif name != "extra":
            remedy = suggestion(name, declared, "`assay run --help` lists the options")
            raise UnknownOption(f"there is no option named {name!r}", help=remedy)
    values = {name: value for name, value in values.items() if _is_set(value)}
    for name, option in declared.items():
        if name not in values and option.make_default:
            values[name] = option.make_default()
        if name in values and option.implies:
            _add_implied(values, option, declared)
    return values


def _is_misspelt(name: str, known: Iterable[str]) -> bool:
    # Only a switch that nothing declares pays for this import.
    import difflib

    return bool(difflib.get_close_matches(name, list(known), cutoff=0.85))


def _is_set(value: Any) -> bool:
    """0 and the empty text are values like any other."""
    return not (value is None or value is False or value in ((), [], {}))


def _checked(option: Option[Any], value: Any) -> Any:
    try:
        return None if value is None else option.checked(value)
    except ValueError as error:
        raise AssayError(f"the option {option.name} {error}") from None


def _add_implied(values: dict[str, Any], option: Option[Any], declared: Mapping[str, Option[Any]]) -> None:
    assert option.implies
    for name, implied in option.implies(values[option.name]).items():
        present = values.get(name, implied)
        if name in values and isinstance(implied, tuple):
            values[name] = (*present, *implied)
        elif isinstance(implied, Mapping):
            values[name] = {**implied, **present}
        elif present == implied:
            values[name] = implied
        else:
            raise AssayError(f"{declared[name].spelling} and {option.spelling} disagree", help="keep one of them")
