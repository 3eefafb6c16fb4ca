"""How `make docs` builds the site. The pages are written for GitHub, and adapted as they are read."""

import os
import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

project = html_title = "assay"
extensions = ["myst_parser"]
html_theme = "furo"
html_show_copyright = html_copy_source = html_use_index = False
myst_heading_anchors = 6
myst_enable_extensions = ["attrs_inline"]
smartquotes = False
highlight_language = "text"
# Examples hold patterns and `...`, and some are in languages that Pygments lacks.
suppress_warnings = ["misc.highlighting_failure"]

_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)(#[^)\s]*)?\)")


def _leave_the_site(app: Sphinx, page: str, source: list[str]) -> None:
    """A link to an example or to the source leads to that file in the repository."""
    folder = Path(app.srcdir, page).parent

    def rewritten(link: re.Match[str]) -> str:
        path = (folder / link[1]).resolve()
        if path.is_relative_to(app.srcdir):
            return link[0]
        if not path.exists():
            getLogger(__name__).warning("%s does not exist", link[1], location=page)
        return f"]({os.path.relpath(path, Path(app.outdir, page).parent)}){{.external}}"

    source[0] = _LINK.sub(rewritten, source[0])


def _caption_files(app: Sphinx, page: str, source: list[str]) -> None:
    source[0] = re.sub(r'(?m)^(```+)(\w+) title="(.+)"$', r"\1{code-block} \2\n:caption: \3\n", source[0])


def _add_sidebar(app: Sphinx, page: str, source: list[str]) -> None:
    """It follows the sections of index.md, so a page that the index leaves out fails the build."""
    if page != "index":
        return
    seen = set()
    for section in f"Start here\n{source[0]}".split("\n## "):
        linked = dict.fromkeys(link[1] for link in _LINK.finditer(section))
        pages = [path for path in linked if path.endswith(".md") and not path.startswith("..") and path not in seen]
        seen.update(pages)
        if pages:
            lines = ["", "```{toctree}", ":hidden:", f":caption: {section.splitlines()[0]}", "", *pages, "```", ""]
            source[0] += "\n".join(lines)


def setup(app: Sphinx) -> None:
    for step in (_add_sidebar, _leave_the_site, _caption_files):
        app.connect("source-read", step)
