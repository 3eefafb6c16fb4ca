"""Read YAML, or say why a text is not YAML in terms of the mistake that was probably made."""

import re
from typing import Any

import yaml

from assay.files.json_faults import given_twice
from assay.model.problems import AssayError

# `<<` and `=`, which are instructions rather than keys.
_SPECIAL_KEYS = ("tag:yaml.org,2002:merge", "tag:yaml.org,2002:value")


class _UniqueKeyLoader(yaml.SafeLoader):
    def __init__(self, text: str, shown: str) -> None:
        super().__init__(text)
        self._shown = shown

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # Checked before `<<` is resolved, since a key may override one that is merged in.
        mapping = super().compose_mapping_node(anchor)
        first_lines: dict[object, int] = {}
        for node, _ in mapping.value:
            if not isinstance(node, yaml.ScalarNode) or node.tag in _SPECIAL_KEYS:
                continue
            key, mark = self.construct_object(node), node.start_mark
            if key in first_lines:
                raise given_twice(node.value, first_lines[key], self._shown, mark.line + 1, mark.column + 1)
            first_lines[key] = mark.line + 1
        return mapping


def parse_yaml(text: str, shown: str) -> Any:
    """One document. A key that is given twice is an error, where PyYAML would keep the last."""
    try:
        return _UniqueKeyLoader(text, shown).get_single_data()
    except yaml.YAMLError as error:
        raise bad_yaml(text, shown, error) from None
    except (RecursionError, ValueError, TypeError) as error:
        raise AssayError(f"not valid YAML: {' '.join(str(error).split())[:200]}", shown) from None


def bad_yaml(text: str, shown: str, error: yaml.YAMLError) -> AssayError:
    if isinstance(error, yaml.MarkedYAMLError):
        return _bad_syntax(text, shown, error)
    assert isinstance(error, yaml.reader.ReaderError)
    character = error.character if isinstance(error.character, int) else ord(error.character)
    line = text.count("\n", 0, max(text.find(chr(character)), 0)) + 1
    message = f"not valid YAML: an invisible character (U+{character:04X})"
    return AssayError(message, shown, line, help="remove it, or write it as an escape in quotes")


def _bad_syntax(text: str, shown: str, error: yaml.MarkedYAMLError) -> AssayError:
    line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
    rows = text.split("\n")
    row = rows[min(line, len(rows) - 1)]
    cause, remedy = str(error.problem), "indent with spaces, and quote text that has : or # in it"
    if error.context and error.context_mark and error.context_mark.line != line:
        cause += f" ({error.context} that begins on line {error.context_mark.line + 1})"
    if re.match(r" *\t", row):
        cause, remedy = "a tab in the indentation", "indent with spaces"
    elif row[column:].startswith("\t") and not row[column:].strip():
        cause, remedy = "a tab at the end of the line", "remove it"
    elif row.startswith("```"):
        cause, remedy = "a Markdown code fence", "remove this line and the closing one"
    elif spaced := re.search(r"(?m)(?:^ *-?|:)\u00a0", text):
        line, column = text.count("\n", 0, spaced.end()), spaced.end() - text.rfind("\n", 0, spaced.end()) - 2
        cause, remedy = "a non-breaking space (U+00A0)", "replace it with a plain space"
    elif conflict := re.search(r"^<{7} ", text, re.MULTILINE):
        line, column = text.count("\n", 0, conflict.start()), 0
        cause, remedy = "a merge conflict marker", "resolve the conflict"
    elif row[max(column - 1, 0) :].startswith("${"):
        remedy = 'inside [] and {}, put a variable in quotes: "${name}"'
    return AssayError(f"not valid YAML: {cause}", shown, line + 1, column + 1, remedy)
