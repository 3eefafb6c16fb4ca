"""`assay docdb generate`."""

import os
from collections.abc import Mapping, Sequence

import click

from assay import AssayError, Secrets, Target, make_request
from assay.files.terminal import one_line
from assay.formats.docdb.fuzz.two_uris import search
from assay.formats.docdb.generate.choosing import chosen, fitting, searched
from assay.formats.docdb.generate.operators import Operator
from assay.formats.docdb.generate.recording import generate
from assay.formats.docdb.generate.scenarios.recording import record_scenarios
from assay.formats.docdb.generate.scenarios.steps import Scenario
from assay.formats.docdb.outputs import create
from assay.formats.docdb.server import on_private_server

_BUDGET = 1000
_LIMIT_PER_SCENARIO_CASE = 4
_COUNT = click.IntRange(1, 1_000_000)


@click.command("generate")
@click.argument("folder", metavar="OUT-DIR")
@click.option("--uri", metavar="URI", envvar="CTS_URI", help="The reference server.")
@click.option("--target", metavar="NAME", help="The reference, from assay.toml.  [default: the one so marked]")
@click.option("--operator", "words", metavar="NAME", multiple=True, help="Only these: inc,mul or query/eq or cursors.")
@click.option("--seed", metavar="N", type=int, default=0, show_default=True, help="Chooses values and shuffles.")
@click.option("--limit", metavar="N", type=_COUNT, help="Write at most N cases.")
@click.option("--against", metavar="URI|NAME", help="Search for differences from this server.")
@click.option("--budget", metavar="N", type=_COUNT, help=f"Requests that the search tries.  [default: {_BUDGET}]")
@click.option("--codes-only", is_flag=True, help="The search compares errors' codes, and not their texts.")
def generate_command(
    folder: str,
    uri: str | None,
    target: str | None,
    words: Sequence[str],
    seed: int,
    limit: int | None,
    against: str | None,
    budget: int | None,
    codes_only: bool,
) -> int:
    """Write new suites, or search for differences between two servers."""
    if not against and (budget or codes_only):
        raise AssayError("--budget and --codes-only are for a search", help="name a second server with --against")
    if target and click.get_current_context().get_parameter_source("uri") is click.core.ParameterSource.COMMANDLINE:
        raise AssayError("--uri and --target both name the reference", help="give one; a second server is --against")
    if os.path.lexists(folder) and os.listdir(folder):
        raise AssayError("is not empty, and nothing is overwritten", folder, help="name a new folder, or remove it")
    operators, scenarios = chosen(words)
    if against:
        searched(words)
    secrets = make_request().secrets
    secrets.learn({"uri": [uri, against]})

    def record(reference: str) -> int:
        return _generate(folder, reference, operators, scenarios, seed, limit, secrets)

    try:
        if uri and not target:
            reference = uri
        else:
            declared = _target_named(target)
            if "uri" not in declared.settings and not (against or declared.service):
                return on_private_server(record, {**os.environ, **declared.env})
            reference = _uri_of(declared)
        if not against:
            return record(reference)
        other = against if "://" in against else _uri_of(_target_named(against))
        run_with = ["--uri", secrets.hide(against)] if "://" in against else ["--target", against]
        options = {"seed": seed, "budget": budget or _BUDGET, "max_findings": limit, "run_with": run_with}
        return search(folder, reference, other, **options, extra={"operator": words, "codes_only": codes_only})
    except AssayError as error:
        error.problem = secrets.hide_in_problem(error.problem)
        raise


def _target_named(name: str | None) -> Target:
    targets = make_request(targets=[name] if name else [], update=not name).targets
    if len(targets) != 1:
        remedy = "give --uri or --target NAME, or mark a target `reference = true` in assay.toml"
        raise AssayError("one server must be named as the reference", help=remedy)
    (target,) = targets
    if problem := target.problem:
        raise AssayError(problem.message, problem.path, problem.line, help=problem.help)
    return target


def _uri_of(target: Target) -> str:
    if target.service and target.service.command:
        raise AssayError(f"generate does not start the service of {target.name}", help="start it, and give its URI")
    if "uri" not in target.settings:
        raise AssayError(f"the target {target.name} has no uri", help='add uri = "mongodb://..." to it')
    return str(target.settings["uri"])


def _generate(
    folder: str,
    uri: str,
    operators: Sequence[Operator],
    scenarios: Sequence[Scenario],
    seed: int,
    limit: int | None,
    secrets: Secrets,
) -> int:
    if limit:
        scenarios = fitting(scenarios, limit // _LIMIT_PER_SCENARIO_CASE if operators else limit)
        limit -= sum(len(scenario.steps) for scenario in scenarios)
    # First, even without operators: it says plainly if the server cannot be reached or written to.
    made = generate(uri, operators, seed, limit)
    recorded = record_scenarios(uri, scenarios, seed)
    for suite, reason in recorded.left_out.items():
        print(one_line(secrets.hide(f"Left out {suite}: {reason}")))
    if not made.successes and not recorded.kept:
        tried = made.tried + sum(len(scenario.steps) for scenario in scenarios)
        remedy = "check that it has these features and that the user may use them, or raise --limit"
        raise AssayError(f"nothing could be kept of the {tried} requests for the reference", help=remedy)
    _write(folder, made.files() | recorded.files, secrets)
    if operators:
        count, errors = len(made.successes) + len(made.errors), len(made.errors)
        print(f"Wrote {count} requests over {made.operators} operators to {folder}, {errors} of them errors.")
        print(f"Tried {made.tried} with seed {seed}; {made.unstable} were not stable, or could not be recorded.")
    if scenarios:
        print(f"Wrote {recorded.cases} requests in {len(recorded.kept)} scenarios to {folder}.")
    return 0


def _write(folder: str, files: Mapping[str, str], secrets: Secrets) -> None:
    for name, text in files.items():
        create(os.path.join(folder, name), text, secrets)
