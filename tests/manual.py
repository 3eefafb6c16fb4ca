"""The README, docs/ and the guides that `assay init` writes, taken apart."""

import functools
import itertools
import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from harness import REPOSITORY

PATTERNS = (
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "docs/**/*.md",
    "examples/**/README.md",
    "src/assay/formats/desktop/templates/*.md",
)
PAGES = sorted(str(path.relative_to(REPOSITORY)) for pattern in PATTERNS for path in REPOSITORY.glob(pattern))
# The others come from the declarations, so their commands and signatures need no check.
WRITTEN_PAGES = [page for page in PAGES if not page.startswith("docs/reference/")]


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str
    title: str | None
    """The file that a reader is to save it as."""
    is_excused: bool
    """It stands below `<!-- not run: reason -->`."""

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def is_commands(self):
        return self.language == "sh" or self.text.startswith(("assay ", "pip ", "make ", "cd "))

    @property
    def is_walked_through(self):
        return not self.is_excused and (self.language == "console" or self.title is not None)

    @property
    def commands(self):
        return [line for line in self.text.replace("\\\n", " ").splitlines() if line.strip() and line[0] != "#"]


@functools.cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((REPOSITORY / page).read_text())


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    found = []
    for above, token in itertools.pairwise(_tokens(page)):
        if token.type in ("fence", "code_block"):
            language = token.info.partition(" ")[0]
            title = re.search(r'title="(.+)"', token.info)
            is_excused = bool(re.match(r"\s*<!-- not run: \S", above.content))
            found.append(Block(page, token.map[0] + 1, language, token.content, title and title[1], is_excused))
    return found


def needs(page):
    """The words of its `<!-- needs: ... -->`."""
    return " ".join(re.findall(r"<!-- needs: (.*?) -->", (REPOSITORY / page).read_text())).split()


def block(page, part):
    """The one block of a page that holds this text."""
    found = [one for one in blocks(page) if part in one.text]
    assert len(found) == 1, f"{page} has {len(found)} blocks with {part!r}"
    return found[0]


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [token.attrs.get("href") or token.attrs["src"] for token in _inline(page) if token.type in _LINKS]


_LINKS = ("link_open", "image")


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    headings = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
