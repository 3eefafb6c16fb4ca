"""The workbench stand-in's configuration: reading, expanding and validating it."""

import json
import os
import re
import sys

_REFERENCE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)(?::-([^}]*))?\}")


class BadConfig(Exception):
    pass


def load_toolboxes():
    path = os.environ.get("WORKBENCH_CONFIG", "./workbench-config.json")
    try:
        with open(path, encoding="utf-8") as file:
            config = _expanded(json.load(file), "config")
    except FileNotFoundError:
        raise BadConfig(f"ENOENT: no such file or directory, open '{path}'") from None
    except ValueError as error:
        raise BadConfig(f"Invalid JSON in config file: {error}") from None
    _require(_has(config, "toolboxes", dict), "Configuration must have a 'toolboxes' object")
    _require(config.get("toolMode") != "dynamic", "Dynamic mode is no longer supported")
    if "toolMode" in config:
        print("Warning: toolMode is ignored", file=sys.stderr)
    for name, toolbox in config["toolboxes"].items():
        _validate(name, toolbox)
    return config["toolboxes"]


def _expanded(value, location):
    if isinstance(value, dict):
        return {_expanded(key, location): _expanded(item, f"{location}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, f"{location}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value

    def refuse(variable, reason):
        lines = f"Variable: {variable}\nLocation: {location}\nReason: {reason}"
        raise BadConfig(f"Environment variable expansion failed\n{lines}")

    def replacement(match):
        found = os.environ.get(*match.groups())
        return refuse(match[1], "Variable is not set") if found is None else found

    text, references = _REFERENCE.subn(replacement, value)
    if not references and (unclosed := re.search(r"\$\{([^}]*)$", value)):
        refuse(unclosed[1], "Malformed syntax: unclosed brace")
    return text


def _validate(name, toolbox):
    _require(_has(toolbox, "description", str) and toolbox["description"], f"Toolbox '{name}' must have a description")
    _require(_has(toolbox, "mcpServers", dict), f"Toolbox '{name}' must have an 'mcpServers' object")
    _require(toolbox["mcpServers"], f"Toolbox '{name}' must have at least one MCP server")
    for server_name, server in toolbox["mcpServers"].items():
        subject = f"Server '{server_name}' in toolbox '{name}'"
        _require(_has(server, "command", str) and server["command"], f"{subject} must have a 'command' field")
        _require(isinstance(server.get("args", []), list), f"{subject}: 'args' must be an array")
        _require(isinstance(server.get("env", {}), dict), f"{subject}: 'env' must be an object")


def _has(holder, key, kind):
    return isinstance(holder, dict) and isinstance(holder.get(key), kind)


def _require(condition, reason):
    if not condition:
        raise BadConfig(reason)
