"""From arguments as written to the values that a tool's schema asks for. Formulas are parsed, never executed."""

import ast
import difflib
import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from assay.formats.desktop.scenario import CallArgument, ToolCall

_PLACEHOLDER = re.compile(r"\{([\w(+ -][\w .+*/()-]*)\}")
_WORD = re.compile(r"[^\W\d]\w*")
_NOT_JSON = object()
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}

LONGEST_FORMULA = 500

_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def resolve_arguments(
    arguments: Iterable[CallArgument], schema: Mapping[str, Any], look_up: Callable[[str], Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that could be worked out; and for each other argument, why not."""
    values, unresolved = {}, {}
    for argument in arguments:
        try:
            values[argument.name] = _value(argument, _accepted_types(schema, argument.name), look_up)
        except Unresolved as reason:
            unresolved[argument.name] = str(reason)
    return values, unresolved


def unknown_arguments(names: Iterable[str], schema: Mapping[str, Any]) -> list[str]:
    """Those that a server may drop in silence. A schema that lists none, or invites others, knows them all."""
    properties = _properties(schema)
    is_open = not properties or schema.get("additionalProperties")
    return [] if is_open else [name for name in names if name not in properties]


def lint_call(call: ToolCall, schemas: Mapping[str, Any]) -> list[str]:
    """What the schemas, each tool's inputSchema by its name, have against a call. Placeholders are taken on trust."""
    if call.tool not in schemas:
        return [f"the tool server has no tool named {call.tool}{_suggestion(call.tool, schemas)}"]
    complaints = list(_complaints(call, call.arguments, schemas[call.tool]))
    if call.alternative is not None:
        complaints += _complaints(call, call.alternative, schemas[call.tool])
    return list(dict.fromkeys(complaints))


def _complaints(call: ToolCall, arguments: tuple[CallArgument, ...], schema: Mapping[str, Any]) -> Iterator[str]:
    properties = _properties(schema)
    values, _ = resolve_arguments(arguments, schema, _unknown)
    for argument in arguments:
        name, types = argument.name, _accepted_types(schema, argument.name)
        if name not in properties:
            yield f"{call.tool} has no argument named {name}{_suggestion(name, properties)}"
        elif name in values:
            choices = properties[name].get("enum")
            if not _fits(values[name], types):
                yield f"{name} of {call.tool} must be of type {' or '.join(sorted(types))}, not {argument.text}"
            elif isinstance(choices, list) and values[name] not in choices:
                yield f"{name} of {call.tool} must be one of {', '.join(map(str, choices))}, not {argument.text}"
    for name in schema.get("required", ()):
        if not call.unreadable and all(argument.name != name for argument in arguments):
            yield f"{call.tool} needs the argument {name}"


def _unknown(name: str) -> Any:
    raise Unresolved(name)


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _properties(schema: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    found = schema.get("properties")
    if not isinstance(found, dict):
        return {}
    return {key: part if isinstance(part, dict) else {} for key, part in found.items()}


def _accepted_types(schema: Mapping[str, Any], name: str) -> set[str]:
    """The JSON types of an argument. Empty where the schema does not say."""
    shape = _properties(schema).get(name, {})
    types: set[str] = set()
    for option in (shape, *shape.get("anyOf", ()), *shape.get("oneOf", ())):
        if not isinstance(option, dict):
            continue
        named = option.get("type", ())
        types.update([named] if isinstance(named, str) else named)
    return types - {"null"}


def _fits(value: Any, types: set[str]) -> bool:
    return not types or _TYPES.get(type(value)) in types or (type(value) is int and "number" in types)


def _json(text: str) -> Any:
    try:
        value = json.loads(text, strict=False)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return _NOT_JSON
    return value


def _value(argument: CallArgument, types: set[str], look_up: Callable[[str], Any]) -> Any:
    text = argument.text
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    if is_quoted:
        # A Windows path is no JSON string, and means what it says.
        decoded = _json(text)
        text = decoded if isinstance(decoded, str) else text[1:-1]
        if argument.name == "text":
            return text
    if placeholder := _PLACEHOLDER.fullmatch(text):
        return _coerced(evaluate(placeholder[1], look_up), types)
    if "string" in types and (is_quoted or len(types) == 1):
        return text
    if is_quoted and not types:
        return text
    parsed = _json(text.lower() if text.lower() in ("true", "false") else text)
    if parsed is not _NOT_JSON and (_fits(parsed, types) or "string" not in types):
        return parsed
    # A value of the wrong type is sent as written: the scenario may be about how the tool refuses it.
    if is_quoted or "string" in types or not text:
        return text
    formula = _PLACEHOLDER.sub(r"(\1)", text)
    if _WORD.fullmatch(text) or (not types and formula == text and " " not in text):
        return text
    if not is_formula(formula):
        raise Unresolved(f"{text!r} describes a value instead of giving one")
    return _coerced(evaluate(formula, look_up), types)


def _coerced(value: Any, types: set[str]) -> Any:
    if type(value) is float and ("number" not in types or value.is_integer()):
        value = math.floor(value)
    if _fits(value, types):
        return value
    if "string" in types:
        return json.dumps(value)
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,30}|0[xX][0-9a-fA-F]{1,30}", value):
        return int(value, 16 if "x" in value.lower() else 10)
    return value


class Unresolved(Exception):
    """A value cannot be worked out. The message says why."""


def evaluate(formula: str, look_up: Callable[[str], Any]) -> Any:
    """A name alone gives its value, of whatever type. `look_up` gets dotted names whole."""
    return _evaluate_node(_parse_formula(formula), look_up)


def is_formula(text: str) -> bool:
    try:
        _parse_formula(text)
    except Unresolved:
        return False
    return True


def _parse_formula(formula: str) -> ast.expr:
    refusal = Unresolved(f"{formula[:80]!r} is neither a name nor arithmetic (+ - * / and brackets)")
    if len(formula) > LONGEST_FORMULA or not set(formula).isdisjoint("#\\\"'"):
        raise refusal
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise refusal from None
    if not _is_arithmetic(tree):
        raise refusal
    return tree


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value):
            return type(value) in (int, float)
        case ast.UnaryOp(operation, operand):
            return type(operation) in _OPERATIONS and _is_arithmetic(operand)
        case ast.BinOp(left, operation, right):
            return type(operation) in _OPERATIONS and _is_arithmetic(left) and _is_arithmetic(right)
        case ast.Attribute(owner):
            return isinstance(owner, ast.Name | ast.Attribute) and _is_arithmetic(owner)
    return isinstance(node, ast.Name)


def _evaluate_node(node: ast.expr, look_up: Callable[[str], Any]) -> Any:
    if isinstance(node, ast.Name | ast.Attribute):
        return look_up(ast.unparse(node))
    try:
        if isinstance(node, ast.BinOp):
            result = _OPERATIONS[type(node.op)](_number(node.left, look_up), _number(node.right, look_up))
        elif isinstance(node, ast.UnaryOp):
            result = _OPERATIONS[type(node.op)](_number(node.operand, look_up))
        else:
            result = ast.literal_eval(node)
        if math.isfinite(result):
            return result
    except ArithmeticError:
        pass
    raise Unresolved(f"{ast.unparse(node)} has no finite value")


def _number(node: ast.expr, look_up: Callable[[str], Any]) -> Any:
    value = _evaluate_node(node, look_up)
    if type(value) not in (int, float):
        raise Unresolved(f"{ast.unparse(node)} is not a number")
    return value
