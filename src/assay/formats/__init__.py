"""The built-in formats. Each is a plugin like any other, and a line here registers it."""

BUILT_IN = (
    "assay.formats.tc.plugin",
    "assay.formats.canary.plugin",
    "assay.formats.ctest.plugin",
    "assay.formats.docdb.plugin",
    "assay.formats.mcp.plugin",
    "assay.formats.desktop.plugin",
    "assay.formats.cram.plugin",
)
