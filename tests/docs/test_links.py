"""Links lead somewhere. Those to other sites are not followed."""

import os
from urllib.parse import unquote, urlsplit

import pytest

from harness import REPOSITORY
from manual import PAGES, anchors, links


def destination(page, link):
    path = unquote(urlsplit(link).path)
    return os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page


def resolves(page, link):
    file, anchor = destination(page, link), urlsplit(link).fragment
    return (REPOSITORY / file).exists() and (not anchor or anchor in anchors(file))


@pytest.mark.parametrize("page", [page for page in PAGES if not page.startswith("src/")])
def test_links_and_anchors_resolve(page):
    assert [link for link in links(page) if not urlsplit(link).scheme and not resolves(page, link)] == []


def test_a_broken_link_is_seen():
    tried = ("tc.md#hooks", "tc.md#absent", "absent.md", "#absent")

    assert [resolves("docs/commands.md", link) for link in tried] == [True, False, False, False]


def test_the_readme_or_the_index_leads_to_every_page():
    listed = {destination(page, link) for page in {"README.md", "docs/index.md"} & set(PAGES) for link in links(page)}

    assert [page for page in PAGES if page.startswith("docs/") and page not in listed] == []
