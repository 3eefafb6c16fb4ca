"""A group whose commands' modules are imported only when they are wanted."""

import importlib
from collections.abc import Mapping
from typing import Any

import click


class LazyGroup(click.Group):
    """`modules` gives each command's module in this package, which holds it as `NAME_command`."""

    def __init__(self, *args: Any, modules: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = self._modules.get(cmd_name)
        function = f"{cmd_name.replace('-', '_')}_command"
        return (
            getattr(importlib.import_module(module if "." in module else f"assay.cli.{module}"), function)
            if module
            else None
        )
