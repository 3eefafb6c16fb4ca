"""Users' text in an XML report."""

import re

from assay.files.terminal import without_controls


def xml_text(text: str) -> str:
    """The text as XML can hold it. XML 1.0 has no way to write most control characters, nor these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", without_controls(text))
