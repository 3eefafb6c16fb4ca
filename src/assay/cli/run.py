"""`assay run`."""

import contextlib
import os
import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from assay.api.project import Project
from assay.api.running import run_project
from assay.cli.batch_flag import batch_settings
from assay.cli.docdb_flags import docdb_flags
from assay.cli.options import (
    COLOURS,
    MOVED,
    WithOptionalValues,
    as_extra,
    color_option,
    converted,
    hidden,
    path_file_option,
    project_options,
    select_options,
    spread,
    timeout_option,
)
from assay.cli.report_option import report_option
from assay.cli.values import view_settings
from assay.files.terminal import Styler, in_github_actions, print_problems
from assay.model.events import CaseFinished, Event, Listener, RunFinished
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.model.request import Only
from assay.model.status import ExitStatus
from assay.report.files import takes_stdout
from assay.report.terminal import Style, Terminal

if TYPE_CHECKING:
    from assay.watch.iterations import WatchIteration


class _Run(WithOptionalValues):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--parallel [N]` is `-j N`. Its number is optional, so a path after it must stay a path. `--` ends ours."""
        words = []
        for index, word in enumerate(args):
            if word == "--":
                ctx.params["arguments"] = args[index + 1 :]
                break
            if word.startswith("--parallel="):
                words += ["-j", word.partition("=")[2]]
            elif word != "--parallel":
                words.append(word)
            elif args[index + 1 : index + 2] and args[index + 1].isdigit():
                words.append("-j")
        return super().parse_args(ctx, words)


@click.command("run", cls=_Run)
@select_options
@click.option("--only", type=click.Choice(get_args(Only)), default="all", help="Choose by the latest results.")
@timeout_option
@click.option("--fail-fast", is_flag=True, default=None, help="Stop at the first bad case.")
@click.option("--retries", metavar="N", type=int, default=0, help="Try a failed case up to N more times.")
@click.option("--cluster", metavar="WHERE", help="Run on Dask: local:N, tls://HOST:PORT or slurm.")
@click.option("--update", is_flag=True, help="Record actual output as expected.")
@report_option
@click.option("--watch", is_flag=True, help="Then rerun what each saved file affects.")
@click.option("--cached", is_flag=True, help="Run the specs that the workspace holds, without searching.")
@click.option("--output", type=click.Choice(["human", "json", "jsonl"]), help="What goes to stdout.")
@color_option
@click.option("-v", "--verbose", count=True, help="List every case and suite.")
@click.option("-q", "--quiet", count=True, help="Show only what is bad.")
@click.option("--show", is_flag=True, help="Watch scenarios on their private desktop.", **as_extra("show"))
@click.option("--own-screen", is_flag=True, help="Run scenarios on your own screen.", **as_extra("own_screen"))
@click.option("--allow-commands", is_flag=True, help="Run scenarios' code fences.", **as_extra("allow_commands"))
@click.option("--model", metavar="NAME", help="A language model for scenarios' prose.", **as_extra("model"))
@click.option("--model-url", metavar="URL", help="Its OpenAI-compatible server.", **as_extra("model_url"))
@hidden("-b", multiple=True, **as_extra("batch", batch_settings))
@hidden("--repeat-until-pass", type=int)
@hidden("--repeat-after-timeout", "timeout_retries", type=int)
@hidden("--repeat-until-fail", "repeat", type=int)
@hidden("-a", "--analyze", is_flag=True, **as_extra("analysis_only"))
@hidden("--copy-all-resources", is_flag=True, **as_extra("copy_all_resources"))
@hidden("-R", "everything", is_flag=True)
@hidden("-w", "wipe", is_flag=True)
@hidden("--tag")
@hidden("-P", "--parsing-policy", type=click.Choice(["pedantic", "permissive"]))
@hidden("--view", multiple=True, callback=converted(view_settings))
@hidden("--archive")
@hidden("--teardown", "--post-clean", is_flag=True)
@hidden("--show-capture", type=click.Choice(["o", "e", "oe", "no"]))
@hidden("--output-on-failure", is_flag=True, **spread(lambda _: {"whole_output": True}))
@hidden("--durations", type=int)
@hidden("--watch-round", type=int)
@hidden("--empty-ok", is_flag=True)
@hidden("--exit-status", type=click.Choice(["assay", "canary"]))
@hidden("--docdb-dir", **as_extra("docdb_dir", os.path.abspath))
@docdb_flags(hidden=True)
@path_file_option
@project_options
def run_command(
    paths: tuple[str, ...],
    listed: list[str],
    exit_status: str | None,
    empty_ok: bool,
    watch: bool,
    watch_round: int | None,
    **given: Any,
) -> int:
    """Run tests, and report what they found.

    A PATH is searched for tests; a NAME is a case as `assay list` shows it. Without either, the current folder.
    """
    moved = click.get_current_context().meta[MOVED]
    if watch:
        from assay.watch.loop import keep_watch

        return keep_watch([*paths, *listed], given, moved)
    if watch_round is not None:
        from assay.watch.iterations import WatchIteration

        with WatchIteration.received(watch_round) as this:
            return _run(list(this.paths), this.moved, this, **this.given).exit_code
    try:
        report = _run([*paths, *listed], moved, None, **given)
    except AssayError as error:
        if exit_status != "canary":
            raise
        from assay.report.exit_mask import NOT_LOADED

        # Our own status for this would read as a diff.
        print_problems([error.problem], ())
        return NOT_LOADED
    if empty_ok and not report.results and report.exit_code == ExitStatus.NOTHING_RAN:
        return ExitStatus.GOOD
    if exit_status == "canary":
        from assay.report.exit_mask import exit_mask

        return exit_mask(report)
    return report.exit_code


def _run(
    paths: list[str],
    moved: bool,
    watch_round: "WatchIteration | None",
    output: str | None,
    color: str | None,
    verbose: int,
    quiet: int,
    show_capture: str | None,
    durations: int | None,
    whole_output: bool = False,
    **given: Any,
) -> Report:
    options = {name: value for name, value in given.items() if value is not None}
    options["retries"] = options.pop("repeat_until_pass", options["retries"])
    if options.pop("everything"):
        options["only"] = "all"
    project = Project(options, paths)
    defaults = project.defaults
    style = Style(
        colour=COLOURS[color] if color else defaults.get("color"),
        live=defaults.get("live"),
        animate=defaults.get("animate", True),
        verbosity=verbose - quiet if verbose or quiet else defaults.get("verbosity", 0),
    )
    output = output or defaults.get("output", "human")
    if (piped := takes_stdout(options["reports"])) and output != "human":
        raise AssayError(f"a report and --output {output} would both go to stdout", help="give the report a file")
    stream = sys.stdout if output == "human" and not piped else sys.stderr
    listeners: list[Listener] = [Terminal(stream, sys.stderr, style, moved=moved)]
    if output != "human":
        listeners.append(_print_document if output == "json" else _print_line)
    report = run_project(project, paths, options, listeners, narrow=watch_round.narrow if watch_round else None)
    if in_github_actions():
        from assay.report.github import tell_github

        tell_github(report, stream)
    streams = "oe" if whole_output else "" if show_capture in (None, "no") else show_capture
    if streams or durations:
        from assay.report.appendices import captures, slowest

        paint = Styler(stream, style.colour)
        lines = [*captures((result for result in report.results if result.bad), streams or "", paint)]
        with contextlib.suppress(OSError):
            stream.writelines(f"{line}\n" for line in [*lines, *slowest(report.results, durations or 0, paint)])
    for line in watch_round.standing(report, Styler(stream, style.colour)) if watch_round else ():
        print(line, file=stream, flush=True)
    return report


def _print_document(event: Event) -> None:
    if isinstance(event, RunFinished):
        from assay.report.json_report import render_json

        sys.stdout.writelines(render_json(event.report))


def _print_line(event: Event) -> None:
    if isinstance(event, CaseFinished) and event.final:
        from assay.report.json_report import encode, result_entry

        print(encode(result_entry(event.result)), flush=True)
