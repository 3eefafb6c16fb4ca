"""The Markdown report as a comment on the merge request that a GitLab pipeline runs for."""

import json
import os
import re
from collections.abc import Sequence
from urllib.parse import quote

from assay.files.markdown import code
from assay.model.problems import AssayError
from assay.model.report import Report
from assay.process.http_client import HttpAddress
from assay.report.markdown import markdown_within
from assay.report.uploading import Uploader

# GitLab takes a million characters.
_MOST_BYTES = 900_000


def notes_url() -> str:
    """Where the merge request takes comments."""
    # A pipeline may run in a fork, while its merge request belongs to the parent.
    project = os.environ.get("CI_MERGE_REQUEST_PROJECT_ID") or _variable("CI_PROJECT_ID")
    number = _variable("CI_MERGE_REQUEST_IID")
    api = _variable("CI_API_V4_URL").rstrip("/")
    return f"{api}/projects/{quote(project, safe='')}/merge_requests/{quote(number, safe='')}/notes"


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise AssayError(f"{name} is not set", help="GitLab sets it in a merge request's pipeline, so run this there")
    return os.environ[name]


def post_note(report: Report, url: str, cdash_urls: Sequence[str], uploader: Uploader) -> None:
    text = uploader.secrets.hide(_note(report, cdash_urls))
    answer = uploader.send("POST", url, "application/json", json.dumps({"body": text}).encode())
    # The answer repeats the note, and only its start has been read.
    if not re.match(r'\s*\{\s*"', answer):
        raise AssayError(f"this is no answer of GitLab's: {uploader.quoted(answer)}", help="check CI_API_V4_URL")


def _note(report: Report, cdash_urls: Sequence[str]) -> str:
    job = code(os.environ.get("CI_JOB_NAME") or "assay")
    heading = f"Job {job} {'passed' if report.exit_code == 0 else 'failed'}"
    if commit := os.environ.get("CI_COMMIT_SHORT_SHA"):
        heading += f" at {code(commit)}"
    links = [_link("Its log", url) for url in os.environ.get("CI_JOB_URL", "").split()]
    links += [_link("CDash", url) for url in cdash_urls]
    text = " ".join([f"{heading}.", *links]) + "\n\n" + markdown_within(report, _MOST_BYTES).decode()
    # GitLab obeys a line such as /merge, and we do not count on it to see where a fence ends.
    return re.sub(r"(?m)^/", " /", text)


def _link(title: str, url: str) -> str:
    """Without any login that the URL holds."""
    _, mark, query = url.partition("?")
    shown = HttpAddress(url, {}).display_url + mark + query
    return f"[{title}]({quote(shown, safe=':/?&=%#+')})"
