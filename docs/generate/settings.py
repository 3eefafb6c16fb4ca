"""The page of settings, from the description that the JSON Schema of assay.toml also comes from."""

import json
from collections.abc import Iterator, Sequence

from markup import paragraph, table

from assay.files.settings_schema import Setting, walk
from assay.project.settings import SETTINGS

INTRODUCTION = """\
This page lists every setting of `assay.toml`, the optional file at the root of your project. `NAME` stands for a name
that you choose. [Targets](../targets.md) has examples, and your editor can check the file against its
[JSON Schema](../../schemas/assay-toml.schema.json)."""


def page() -> Iterator[str]:
    yield "# Settings reference"
    yield INTRODUCTION
    yield "## The top level"
    yield from _values(SETTINGS)
    for path, setting in walk(SETTINGS):
        if setting.keys:
            yield f"## `[{'.'.join(path)}]`"
            yield paragraph(setting.description)
            yield from _values(setting.keys)


def _values(settings: Sequence[Setting]) -> Iterator[str]:
    rows = [[f"`{one.name}`", one.kind.noun, _default(one), one.description] for one in settings if not one.keys]
    if rows:
        yield table(["Setting", "Type", "Default", "Meaning"], rows)


def _default(setting: Setting) -> str:
    if setting.default is None:
        return "required" if setting.required else ""
    return f"`{json.dumps(setting.default)}`"
