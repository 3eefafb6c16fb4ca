"""The declaration of CTest build trees."""

import assay
from assay.formats.ctest.options import OPTIONS
from assay.formats.ctest.source import SERVICES, BuildTree


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="ctest",
            sources=[BuildTree],
            policy="assay.formats.ctest.policy:CTestPolicy",
            fixtures={SERVICES: "assay.formats.ctest.policy:Services"},
            options=OPTIONS,
            templates="assay.formats.ctest.scaffold:SCAFFOLD",
            doctor="assay.formats.ctest.doctor:checks",
            # ctest's logs, which a test that runs ctest would write.
            written_files=["*/Testing/Temporary/*"],
        )
    ]
