"""The assistant's tools, as MCP clients see them."""

from typing import Any

from assay.formats.desktop.parse.phrases import FORMS
from assay.formats.desktop.scenario import TOOLS

# A base64 PNG under this key of a reply goes out as an image, which a chat model can see.
PICTURE = "picture"


_MOST_ITEMS = 500


def _object(*required: str, **fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(required), "additionalProperties": False}


def _field(kind: str, description: str) -> dict[str, Any]:
    return {"type": kind, "description": description}


def _list(items: dict[str, Any], description: str) -> dict[str, Any]:
    return {**_field("array", description), "items": items, "maxItems": _MOST_ITEMS}


def _tool(description: str, *required: str, **fields: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "inputSchema": _object(*required, **fields)}


_CALL = _object(
    "tool",
    "arguments",
    tool={"type": "string", "enum": [*TOOLS, "open_app"]},
    arguments={"type": "object"},
    fails=_field("boolean", "The sentence asks for a call that the tool refuses."),
)
_CLAIM = {
    "id": _field("string", "Of an open sentence, such as p1, s2.1 or c3."),
    "checks": _list(
        {"type": "string"}, "Check phrases that together say what the sentence says. A false one fails the scenario."
    ),
    "by_picture": _field(
        "string",
        "Where no check can say it: the element, window or area that shows it, as a phrase names one, such as Notepad."
        " Its picture is taken now as a baseline, which depends on fonts and theme.",
    ),
    "holds": _field("boolean", "False, with a description, if it is false or cannot be done. True settles nothing."),
    "description": _field("string", "What you saw. It goes into the results."),
}
_ACTION_FIELDS = {
    "do": _list({"anyOf": [{"type": "string"}, _CALL]}, "Action phrases or tool calls, made in this order."),
    "remark": _field("boolean", "The sentence is a mere caption or remark, with nothing to do or to check."),
    "values": _field("object", "For a call that lacks arguments: their values."),
}

ASSISTANT_TOOLS: dict[str, dict[str, Any]] = {
    "list_scenarios": _tool(
        "List the project's desktop scenarios, each with the number of sentences that need you.",
        folder=_field("string", "Where to look, if not in the whole project."),
    ),
    "begin_scenario": _tool(
        "Reset the desktop and open the scenario's applications. Gives its text, the open sentences that are yours to"
        " answer, and the phrases to answer with. assay makes the explicit calls and replays the plan itself.",
        "scenario",
        scenario=_field("string", "An id or a path from list_scenarios."),
        phrases=_field("boolean", "False leaves the phrases out of the reply."),
        redo=_list({"type": "string"}, "Proposals to answer anew: their ids, their sentences' ids such as c1, or all."),
    ),
    "mark_step": _tool(
        "Answer open preconditions and sentences of steps, any number and in advance. assay goes on until it reaches"
        " one without an answer, and gives that as `now`. What you do with the desktop tools counts for `now`.",
        answers=_list(_object("id", **_ACTION_FIELDS, **_CLAIM), "One for each sentence."),
    ),
    "report_criterion": _tool(
        "Answer open pass criteria, any number. Report one that is about an earlier moment (`After step N, ...`) or"
        " expects an error before that step has run.",
        "answers",
        answers=_list(_object("id", **_CLAIM), "One for each criterion."),
    ),
    "try_checks": _tool(
        "See whether check phrases are valid and hold now, during a scenario. Nothing is decided or kept.",
        "checks",
        checks=_list({"type": "string"}, "Check phrases."),
    ),
    "finish_scenario": _tool(
        "Run to the end with the answers given, and write the results and the plan. A sentence without an answer is"
        " undecided, so the scenario cannot pass. Your answers are proposals, which a person must accept."
    ),
    "open_app": _tool(
        "Open an application that assay.toml names.", "name", name=_field("string", "As under [desktop.apps].")
    ),
}


def phrase_examples() -> dict[str, list[str]]:
    return {
        f"{role}s": [text for form in FORMS if form.role == role for text in (form.example, form.negative) if text]
        for role in ("action", "check")
    }
