"""Reading the values of options. Each function raises ValueError."""

import contextlib
import json
import os
import re
from collections.abc import Iterable
from typing import Any

from assay.files.durations import parse_duration


def pairs(texts: Iterable[str], shape: str) -> list[tuple[str, str]]:
    for text in texts:
        if not re.fullmatch(r"[^=]+=.+", text, re.S):
            raise ValueError(f"{text!r} should look like {shape}")
    return [(key, value) for key, _, value in (text.partition("=") for text in texts)]


def shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text):
        return int(match[1]), int(match[2])
    raise ValueError(f"{text!r} should look like 2/5")


def counts(texts: Iterable[str]) -> dict[str, int]:
    found = dict(pairs([part for text in texts for part in text.split(",")], "gpus=4"))
    for kind, count in found.items():
        if not re.fullmatch(r"[0-9]{1,9}", count):
            raise ValueError(f"the count of {kind} is {count!r}, not a whole number")
    return {kind: int(count) for kind, count in found.items()}


def time_limits(texts: Iterable[str]) -> dict[str, Any]:
    """The API's `timeout` from T, and its `timeouts` from KEY=T."""
    parts = [part for text in texts for part in text.split(",")]
    plain = [parse_duration(part) for part in parts if "=" not in part]
    keyed = pairs([part for part in parts if "=" in part], "T or KEY=T")
    timeouts = {"all" if key == "*" else key: parse_duration(limit) for key, limit in keyed}
    return {"timeouts": timeouts} | ({"timeout": plain[-1]} if plain else {})


def view_settings(texts: Iterable[str]) -> dict[str, str]:
    return dict(pairs([part for text in texts for part in text.split(",")], "mode=copy,only=failed"))


def listed_paths(files: tuple[str, ...]) -> list[str]:
    if not files:
        return []
    from assay.api.path_files import read_path_file

    return [path for file in files for path in read_path_file(file)]


def nested_settings(texts: Iterable[str]) -> dict[str, Any]:
    """`a:b:1` is {"a": {"b": 1}}. A value that holds a colon is written as a JSON string."""
    config: dict[str, Any] = {}
    for text in texts:
        match = re.fullmatch(r'((?:[^:"]+:)+)(".*"|[^:]*)', text, re.S)
        if not match:
            raise ValueError(f"{text!r} should look like section:key:value")
        *sections, key = match[1].split(":")[:-1]
        table = config
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise ValueError(f"{section} is given both a value and keys")
        table[key] = match[2]
        with contextlib.suppress(ValueError, RecursionError):
            table[key] = json.loads(match[2])
    return config


def set_variables(texts: Iterable[str]) -> dict[str, str]:
    variables = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ValueError("it should look like VAR=value")
        variables[name] = value
    os.environ.update(variables)
    return variables


def change_folder(path: str) -> str:
    try:
        os.chdir(path)
    except OSError as error:
        raise ValueError(f"cannot change to {path!r}: {error.strerror}") from None
    return path
