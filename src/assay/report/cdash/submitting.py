"""Uploading to CDash, with the requests that `ctest -T Submit` makes."""

import hashlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from assay.model.problems import AssayError
from assay.process.http_client import HttpAddress
from assay.report.cdash.builds import Build, build_in
from assay.report.cdash.folder import files_in
from assay.report.uploading import Uploader


class Dashboard:
    """A project on a CDash server. `url` is the server's, or the whole of ctest's submit URL."""

    def __init__(self, url: str, project: str | None, uploader: Uploader) -> None:
        self._home = HttpAddress(url, {}).display_url.rstrip("/").removesuffix("/submit.php")
        self._submit_url = url.partition("?")[0].rstrip("/").removesuffix("/submit.php") + "/submit.php"
        self._query = dict(parse_qsl(urlsplit(url).query))
        self._uploader = uploader
        if project:
            self._query["project"] = project
        if not self._query.get("project"):
            raise AssayError("the project on CDash is not named", help="give --project, or set CDASH_PROJECT")

    def submit(self, places: Sequence[str], *, done: bool) -> Iterator[str]:
        """Upload the reports in these folders, and these files. Gives each build's page once it is whole."""
        for build, paths in _by_build(places).items():
            ids = [self._upload(build, os.path.basename(path), Path(path).read_bytes()) for path in paths]
            build_id = next(filter(None, ids), None)
            if build_id is None:
                # A server whose database is down keeps the files, and makes the build later.
                yield f"{self._home}/index.php?project={quote(self._query['project'])}"
                continue
            if done:
                self._upload(build, "Done.xml", _done(build_id))
            yield f"{self._home}/buildSummary.php?buildid={build_id}"

    def _upload(self, build: Build, name: str, content: bytes) -> str | None:
        """Gives the build's id, if the server names one."""
        query = {
            **self._query,
            "FileName": "___".join([build.site, build.name, build.stamp, "XML", name]),
            "build": build.name,
            "site": build.site,
            "stamp": build.stamp,
            "MD5": hashlib.md5(content, usedforsecurity=False).hexdigest(),
        }
        url = f"{self._submit_url}?{urlencode(query, quote_via=quote)}"
        answer = self._uploader.send("PUT", url, "text/xml", content)
        # A refusal, or a page that asks to log in, may come with status 200.
        if not re.search(r"<status>\s*(OK|SUCCESS)\s*</status>", answer, re.IGNORECASE):
            message = f"CDash did not accept {name}: {self._uploader.quoted(answer) or 'its answer is empty'}"
            raise AssayError(message, self._home, help="check the URL, the project and the token in CDASH_TOKEN")
        build_id = re.search(r"<buildId>\s*([0-9]+)\s*</buildId>", answer)
        return build_id[1] if build_id else None


def _by_build(places: Sequence[str]) -> dict[Build, list[str]]:
    """Every file is checked before the first is sent."""
    paths = []
    for place in places:
        found = files_in(place) if os.path.isdir(place) else [place]
        if not found:
            remedy = "a run that died leaves none; `assay report --report cdash=DIR` writes what is known of it"
            raise AssayError("this folder holds no cdash report", place, help=remedy)
        paths += found
    by_build = defaultdict(list)
    for path in dict.fromkeys(map(os.path.abspath, paths)):
        by_build[build_in(path)].append(path)
    return by_build


def _done(build_id: str) -> bytes:
    members = f"<buildId>{build_id}</buildId><time>{int(time.time())}</time>"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<Done>{members}</Done>\n'.encode()
