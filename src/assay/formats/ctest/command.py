"""`assay ctest`: `assay run` on one build tree, with ctest's flags and ctest's exit statuses."""

import os
import re
import shutil
import subprocess
from typing import Any

import click

import assay
from assay import AssayError, Event, ExitStatus, Plan, Problem, Report, RunFinished, RunStarted
from assay.files.paths import from_here
from assay.files.terminal import plural, print_problems
from assay.formats.ctest.options import CONFIGURATION, INVOCATION, Invocation
from assay.formats.ctest.trees import FILE

BAD_USAGE = 1
TESTS_FAILED = 8
_MOST_JOBS = 1024

# By the names of the command's parameters.
Flags = dict[str, Any]

# They change only how ctest prints or paces itself.
_IDLE_SWITCHES = (
    "--progress",
    "--no-label-summary",
    "--no-subproject-summary",
    "--no-compress-output",
    "--force-new-ctest-process",
)
_IDLE_SETTINGS = (
    "--max-width",
    "--test-load",
    "--test-output-size-passed",
    "--test-output-size-failed",
    "--test-output-truncation",
)


class _CTestCommand(click.Command):
    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params += [click.Option([flag], is_flag=True, hidden=True, expose_value=False) for flag in _IDLE_SWITCHES]
        self.params += [click.Option([flag], hidden=True, expose_value=False) for flag in _IDLE_SETTINGS]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            for word in args:
                # click would read it as -L with a label that begins with E, and so select no test.
                if re.match("-LE[^=]", word):
                    raise click.UsageError(f"{word} is not an option: write -LE {word[3:]}", ctx)
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(BAD_USAGE)


@click.command("ctest", cls=_CTestCommand, context_settings={"ignore_unknown_options": False})
@click.option("--test-dir", metavar="DIR", help="The build tree.  [default: the current folder]")
@click.option("--preset", metavar="NAME", help="A test preset of CMakePresets.json.")
@click.option("--list-presets", is_flag=True, help="List the test presets.")
@click.option("-C", "--build-config", "config", metavar="NAME", help="The configuration, such as Debug.")
@click.option("-R", "--tests-regex", "include", metavar="RE", help="Run the tests whose names match.")
@click.option("-E", "--exclude-regex", "exclude", metavar="RE", help="Leave out the tests whose names match.")
@click.option("-L", "--label-regex", "labels", metavar="RE", multiple=True, help="Run those with such a label.")
@click.option("-LE", "--label-exclude", "not_labels", metavar="RE", multiple=True, help="Leave those out.")
@click.option("-I", "--tests-information", "numbers", metavar="START,END,STRIDE,N...", help="Select by number.")
@click.option("-U", "--union", is_flag=True, help="Run what either -I or -R selects.")
@click.option("-FA", "--fixture-exclude-any", "no_fixtures", metavar="RE", help="Add no tests for these fixtures.")
@click.option("-FS", "--fixture-exclude-setup", "no_setups", metavar="RE", help="Add no set-ups for them.")
@click.option("-FC", "--fixture-exclude-cleanup", "no_cleanups", metavar="RE", help="Add no clean-ups for them.")
@click.option("--rerun-failed", is_flag=True, help="Run the tests that failed last.")
@click.option("-N", "list_only", is_flag=True, help="List the tests, and run none.")
@click.option("--show-only", is_flag=False, flag_value="human", metavar="[FORMAT]", help="As -N: human or json-v1.")
@click.option("--print-labels", is_flag=True, help="List the labels.")
@click.option(
    "-j",
    "--parallel",
    "jobs",
    type=click.IntRange(0),
    is_flag=False,
    flag_value=0,
    metavar="[N]",
    help="Tests at a time; all cores without N.  [default: 1]",
)
@click.option("--schedule-random", "shuffled", is_flag=True, help="Start the tests in a random order.")
@click.option("--resource-spec-file", "resource_file", metavar="FILE", help="The resources for RESOURCE_GROUPS.")
@click.option("--timeout", type=float, metavar="SECONDS", help="The limit of the tests that have no TIMEOUT.")
@click.option("--repeat", metavar="MODE:N", help="until-fail, until-pass or after-timeout, N times at most.")
@click.option("--repeat-until-fail", type=int, metavar="N", help="As --repeat until-fail:N.")
@click.option("--stop-on-failure", is_flag=True, help="Stop at the first test that fails.")
@click.option("--no-tests", type=click.Choice(["error", "ignore"]), help="Whether finding no tests fails.")
@click.option("--output-on-failure", is_flag=True, help="End with the output of the tests that failed.")
@click.option("--output-junit", "junit", metavar="FILE", help="Write JUnit XML, from the build tree's folder.")
@click.option("--report", "reports", metavar="KIND=FILE", multiple=True, help="As in `assay run`.")
@click.option("-V", "-VV", "--verbose", "--extra-verbose", "verbose", is_flag=True, help="List every test.")
@click.option("-Q", "--quiet", is_flag=True, help="Show only what is bad.")
@click.option("-T", "-D", "-M", "-S", "--test-action", "--dashboard", "dashboard", hidden=True)
def ctest_command(**flags: Any) -> int:
    """Run a CMake build tree, with ctest's flags and exit statuses."""
    try:
        return _ctest(flags)
    except AssayError as error:
        print_problems([error.problem], ())
        return BAD_USAGE


def _ctest(flags: Flags) -> int:
    if flags["dashboard"]:
        raise AssayError("assay does not run ctest's dashboard steps or scripts", help="use --report cdash=DIR")
    if not shutil.which("ctest"):
        raise AssayError("ctest is not on PATH", help="install CMake (apt install cmake, or pip install cmake)")
    if flags["list_presets"]:
        return subprocess.call(["ctest", "--list-presets"])
    variables = _apply_preset(flags) if flags["preset"] else {}
    top = os.path.realpath(flags["test_dir"] or ".")
    if not os.path.isdir(top):
        raise AssayError("there is no such folder", from_here(top), help="configure and build the tree first")
    if flags["list_only"] or flags["show_only"] or flags["print_labels"]:
        return _list(flags, top)
    return _run(flags, top, variables)


def _apply_preset(flags: Flags) -> dict[str, str]:
    """Fill in what the command line left open, and set the preset's variables. Gives those."""
    from assay.formats.ctest.presets import read_preset

    preset = read_preset(flags["preset"])
    for name, value in preset.flags.items():
        if isinstance(value, tuple):
            flags[name] = (*value, *flags[name])
        elif flags[name] is None or flags[name] is False:
            flags[name] = value
    os.environ.update(preset.environment)
    return preset.environment


def _filters(flags: Flags, top: str) -> tuple[str, ...]:
    """The flags that select tests, for ctest itself to apply."""
    from assay.formats.ctest.output import compile_pattern

    pairs = [("-FA", flags["no_fixtures"]), ("-FS", flags["no_setups"]), ("-FC", flags["no_cleanups"])]
    if not flags["rerun_failed"]:
        pairs += [("-R", flags["include"]), ("-E", flags["exclude"])]
        pairs += [("-L", pattern) for pattern in flags["labels"]]
        pairs += [("-LE", pattern) for pattern in flags["not_labels"]]
    words = []
    for flag, pattern in pairs:
        if pattern is not None:
            # ctest takes one that is not valid to match nothing, and exits 0.
            compile_pattern(pattern)
            words += [flag, pattern]
    if flags["numbers"] and not flags["rerun_failed"]:
        words += ["-I", _numbers(flags["numbers"], top)]
    if flags["union"] and not flags["rerun_failed"]:
        words.append("-U")
    return tuple(words)


def _numbers(given: str, top: str) -> str:
    file = os.path.join(top, given)
    if os.path.isfile(file):
        return file
    if not re.fullmatch(r"[0-9,. ]+", given):
        raise AssayError(f"-I {given} is neither numbers nor a file", help="write START,END,STRIDE, as in -I 1,10,2")
    return given


def _list(flags: Flags, top: str) -> int:
    """Scripts parse these lists, so they are ctest's own."""
    words = ["--print-labels" if flags["print_labels"] else f"--show-only={flags['show_only'] or 'human'}"]
    if flags["config"]:
        words += ["-C", flags["config"]]
    if flags["rerun_failed"]:
        words.append("--rerun-failed")
    return subprocess.call(["ctest", *words, *_filters(flags, top)], cwd=top)


class _Outcome:
    """The listener that keeps a run's plan and its report."""

    plan: Plan
    report: Report

    def __call__(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self.plan = event.plan
        elif isinstance(event, RunFinished):
            self.report = event.report


def _run(flags: Flags, top: str, variables: dict[str, str]) -> int:
    from assay.formats.ctest.failed_log import failed_last, note_failures

    failed = failed_last(top) if flags["rerun_failed"] else ()
    if flags["rerun_failed"] and not failed:
        print_problems((), [Problem("--rerun-failed found no list of failed tests, so all tests run")])
    options = _run_options(flags, top)
    options["variables"] = variables or None
    options[INVOCATION.name] = Invocation(top, _filters(flags, top), failed, bool(flags["shuffled"]))
    file = os.path.join(top, FILE)
    outcome = _Outcome()
    status = assay.run_as_command(file if os.path.isfile(file) else top, listener=outcome, **options)
    try:
        note_failures(top, outcome.plan, outcome.report)
    except OSError as error:
        print_problems((), [Problem(f"the list for --rerun-failed cannot be written: {error.strerror}", top)])
    if status == ExitStatus.NOTHING_RAN:
        return _nothing_tested(flags, top, outcome.report)
    if status in (ExitStatus.BAD_CASE, ExitStatus.BAD_INPUT):
        return TESTS_FAILED
    return status


def _run_options(flags: Flags, top: str) -> dict[str, Any]:
    """Those of `assay run` that mean the same."""
    options: dict[str, Any] = {CONFIGURATION.name: flags["config"], "fail_fast": bool(flags["stop_on_failure"])}
    options["jobs"] = _jobs(flags["jobs"])
    options["reports"] = _reports(flags, top)
    options |= _repetition(flags)
    if flags["timeout"]:
        options["timeouts"] = {"default": flags["timeout"]}
    if flags["resource_file"]:
        options["pool_file"] = os.path.join(top, flags["resource_file"])
    if flags["output_on_failure"] or _is_on(os.environ.get("CTEST_OUTPUT_ON_FAILURE", "")):
        options["show_capture"] = "oe"
    if flags["quiet"]:
        options["quiet"] = 1
    elif flags["verbose"]:
        options["verbose"] = 1
    return options


def _is_on(text: str) -> bool:
    return text.upper() not in ("", "0", "OFF", "NO", "N", "FALSE")


def _jobs(given: int | None) -> int:
    from assay.formats.ctest.order import level_in_environment
    from assay.process.limits import usable_cpus

    level = level_in_environment() if given is None else given
    if level is None:
        return 1
    return min(level or usable_cpus(), _MOST_JOBS)


def _repetition(flags: Flags) -> dict[str, int]:
    text = flags["repeat"]
    if flags["repeat_until_fail"] is not None:
        text = f"until-fail:{flags['repeat_until_fail']}"
    if text is None:
        return {}
    found = re.fullmatch(r"(until-fail|until-pass|after-timeout):([0-9]{1,9})", text)
    if not found:
        raise AssayError(f"--repeat does not take {text!r}", help="write until-fail:N, until-pass:N or after-timeout:N")
    mode = found[1]
    runs = max(int(found[2]), 1)
    if mode == "until-fail":
        return {"repeat": runs}
    return {"retries" if mode == "until-pass" else "timeout_retries": runs - 1}


def _reports(flags: Flags, top: str) -> list[tuple[str, str]]:
    reports = []
    for text in flags["reports"]:
        kind, _, path = text.partition("=")
        reports.append((kind, path))
    if flags["junit"]:
        path = os.path.join(top, flags["junit"])
        _discard_ctests_report(path)
        reports.append(("junit", path))
    return reports


def _discard_ctests_report(path: str) -> None:
    """assay replaces only its own reports, but this flag has always replaced ctest's."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            beginning = file.read(4096)
        if re.match(rb'<\?xml [^>]*>\s*<testsuite name="[^"]*"\n\ttests=', beginning):
            os.unlink(path)


def _nothing_tested(flags: Flags, top: str, report: Report) -> int:
    """Say why no test passed or failed, since ctest's exit status for that is mostly 0."""
    if report.results:
        message = f"nothing was tested: {plural(len(report.results), 'test')} ran, and each skipped itself"
        print_problems((), [Problem(message, help="the exit status is 0, as ctest's is; `assay run` exits 5 for this")])
        return ExitStatus.GOOD
    if not os.path.isfile(os.path.join(top, FILE)):
        cause = f"the folder has no {FILE}"
    elif not report.masked:
        cause = "the tree declares no test"
    elif all(masked.filtered for masked in report.masked):
        cause = "the flags select no test"
    else:
        cause = "each selected test is disabled"
    message = f"nothing was tested: {cause}"
    action = flags["no_tests"] or os.environ.get("CTEST_NO_TESTS_ACTION")
    if action == "error":
        print_problems([Problem(message, from_here(top))], ())
        return TESTS_FAILED
    remedy = "the exit status is 0, as ctest's is; --no-tests=error makes this a failure"
    print_problems((), [Problem(message, from_here(top), help=remedy)])
    return ExitStatus.GOOD
