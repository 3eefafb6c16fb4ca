"""Keeping secrets out of the files in a case's directory, while its script still gets the real values.

A file that holds a secret is written twice: masked in the directory, and whole in a private scratch folder, which is
removed with the case. A variable tells the script's helpers where that is.
"""

import os

from assay import TestCase

UNMASKED = "ASSAY_UNMASKED"


def write_unmasked(case: TestCase, name: str, data: bytes) -> None:
    if UNMASKED not in case.env:
        case.env[UNMASKED] = case.workspace.scratch()
    with open(os.path.join(case.env[UNMASKED], name), "wb") as file:
        file.write(data)
