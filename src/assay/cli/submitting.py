"""`assay submit`."""

import os
from typing import Any

import click

from assay.api.reporting import latest_results, load_report
from assay.cli.command import Command
from assay.model.problems import AssayError
from assay.project.config import secrets_here
from assay.report.cdash.submitting import Dashboard
from assay.report.files import default_file
from assay.report.gitlab import notes_url, post_note
from assay.report.uploading import Uploader

_allow_http = click.option("--allow-http", is_flag=True, help="Send the token to another machine without TLS.")


@click.group("submit")
def submit_command() -> None:
    """Send results to CDash, or to a GitLab merge request."""


@submit_command.command("cdash", cls=Command)
@click.argument("places", metavar="[DIR | FILE.xml]...", nargs=-1)
@click.option("--url", "--cdash-url", envvar="CDASH_URL", required=True, help="The server, or else CDASH_URL.")
@click.option("--project", "--cdash-project", envvar="CDASH_PROJECT", help="The project, or else CDASH_PROJECT.")
@click.option("--done/--no-done", default=True, help="Mark each build as complete. This is the default.")
@_allow_http
def cdash_command(
    places: tuple[str, ...], url: str, project: str | None, done: bool, allow_http: bool, options: dict[str, Any]
) -> None:
    """Upload what `--report cdash=DIR` wrote, and print each build's page.

    The token, if the project needs one, is taken from CDASH_TOKEN.
    """
    secrets = secrets_here()
    secrets.learn({"url": url})
    uploader = Uploader("CDash", "CDASH_TOKEN", os.environ.get("CDASH_TOKEN", ""), secrets, allow_http=allow_http)
    for page in Dashboard(url, project, uploader).submit(places or [default_file("cdash")], done=done):
        print(page, flush=True)


@submit_command.command("gitlab-mr", cls=Command)
@click.argument("sources", metavar="[RUN | FILE.json]...", nargs=-1)
@click.option("--across-runs", is_flag=True, help="Take the latest result of every case, from whichever run.")
@click.option("--cdash-url", default="", metavar="URLS", help="Link to these pages, as `submit cdash` prints them.")
@click.option(
    "-a",
    "--access-token",
    "token",
    envvar=["GITLAB_ACCESS_TOKEN", "ACCESS_TOKEN"],
    help="The access token. Prefer GITLAB_ACCESS_TOKEN, since other users can see a command line.",
)
@_allow_http
def gitlab_command(
    sources: tuple[str, ...],
    across_runs: bool,
    cdash_url: str,
    token: str | None,
    allow_http: bool,
    options: dict[str, Any],
) -> None:
    """Comment on this pipeline's merge request with a run's report, by default the latest run's."""
    if across_runs and sources:
        raise AssayError("--across-runs takes no run and no file", help="leave out one or the other")
    url = notes_url()
    if not token:
        remedy = "set it to an access token with the scope `api`; a job's own token cannot comment"
        raise AssayError("GITLAB_ACCESS_TOKEN is not set", help=remedy)
    uploader = Uploader("GitLab", "GITLAB_ACCESS_TOKEN", token, secrets_here(), allow_http=allow_http)
    report = latest_results(**options) if across_runs else load_report(*sources, **options)
    post_note(report, url, cdash_url.split(), uploader)
    print(f"commented on the merge request: {report.status}")
