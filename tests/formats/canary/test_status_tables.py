"""A status that is added to assay must get its place in each of Canary's tables."""

import pytest

from assay import Status
from assay.formats.canary.declarations import CATEGORIES, OUTCOMES
from assay.formats.canary.options import _BITS


@pytest.mark.parametrize("table", [OUTCOMES, CATEGORIES, _BITS], ids=["outcomes", "categories", "exit bits"])
def test_a_table_has_every_status(table):
    assert set(table) == set(Status)
