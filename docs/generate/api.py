"""The page of the Python API, from the source of the names that `assay/__init__.pyi` lists, and of the hooks."""

from collections.abc import Iterator
from pathlib import Path

import griffe
from markup import code, escaped, prose, table

import assay

INTRODUCTION = """\
This page lists every name that `import assay` offers, and every hook that a plugin can implement.
[Plugins](../plugins.md) shows how to use them. The [command reference](commands.md) says what each keyword argument in
`**options` means."""


def page() -> Iterator[str]:
    package = griffe.load("assay", search_paths=[Path(assay.__file__).parent.parent], allow_inspection=False)
    public = {name: package[name].final_target for name in sorted(assay.__all__, key=str.lower)}
    yield "# Python API reference"
    yield INTRODUCTION
    yield "## Functions"
    for name, member in public.items():
        if member.is_function:
            yield from _function(f"assay.{name}", member)
    yield "## Keyword arguments"
    for member in package["api.keywords"].classes.values():
        if not member.is_alias:
            yield from _class(member.name, member)
    yield "## Hooks"
    for name, member in package["plugins.hooks"].members.items():
        if name.startswith("assay_"):
            yield from _function(name, member)
    yield "## Classes"
    for name, member in public.items():
        if member.is_class:
            yield from _class(f"assay.{name}", member)
    yield "## Constants"
    constants = {name: member for name, member in public.items() if member.is_attribute and name != "__version__"}
    rows = [[f"`assay.{name}`", f"`{one.value}`", escaped(_docstring(one))] for name, one in constants.items()]
    yield table(["Name", "Value", "Meaning"], [*rows, ["`assay.__version__`", "", "The version, as a string."]])


def _docstring(member: griffe.Object) -> str:
    return member.docstring.value if member.docstring else ""


def _signature(function: griffe.Function, name: str) -> str:
    return function.signature(name=name).replace("(self, ", "(").replace("(self)", "()").replace("(cls, ", "(")


def _function(name: str, function: griffe.Function) -> Iterator[str]:
    yield f"### `{name}`"
    yield code(_signature(function, name), "python")
    yield from prose(_docstring(function))


def _class(name: str, owner: griffe.Class) -> Iterator[str]:
    yield f"### `{name}`"
    yield from prose(_docstring(owner))
    if bases := [f"`{base}`" for base in owner.bases if not str(base).startswith(("Generic", "TypedDict", "ABC"))]:
        yield f"It derives from {' and '.join(bases)}."
    members = [one for one in owner.members.values() if not (one.name.startswith("_") or one.is_alias)]
    if rows := [[f"`{_declaration(member)}`", escaped(_docstring(member))] for member in members]:
        width = 2 if any(row[1] for row in rows) else 1
        yield table(["Member", "Meaning"][:width], (row[:width] for row in rows))


def _declaration(member: griffe.Object | griffe.Alias) -> str:
    if isinstance(member, griffe.Function):
        return _signature(member, member.name)
    if not isinstance(member, griffe.Attribute):
        return member.name
    annotation = f": {member.annotation}" if member.annotation else ""
    # What `__init__` assigns is no default.
    has_default = member.value is not None and "class-attribute" in member.labels
    return member.name + annotation + (f" = {member.value}" if has_default else "")
