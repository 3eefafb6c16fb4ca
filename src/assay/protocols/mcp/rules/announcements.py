"""Rules for log messages, for announced changes, and for the subscriptions that carry those from 2026-07-28."""

from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, LOG_LEVELS, META_PREFIX, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, SentRequest, is_id, member
from assay.protocols.mcp.rules.questions import judge_negotiated
from assay.protocols.mcp.rules.rule import STDIO, must, should

_PAGE = "basic/patterns/subscriptions"
RULES = (
    must(
        id="logging/declared",
        summary="If it sends log messages, it declares `logging`.",
        section="server/utilities/logging#capabilities",
    ),
    should(
        id="logging/level",
        summary="After `logging/setLevel` it sends no message below that level.",
        section="server/utilities/logging#setting-log-level",
        revisions=HANDSHAKE_REVISIONS,
        transports=STDIO,
        note="The text describes this without a MUST or a SHOULD.",
    ),
    must(
        id="logging/requested",
        summary="It logs only for an open request that asked for that level, and never on a subscription.",
        section="server/utilities/logging#per-request-log-level",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="subscriptions/id",
        summary="What it sends on a subscription has that subscription's id.",
        section=f"{_PAGE}#receiving-notifications",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="subscriptions/acknowledged-first",
        summary="The first message of a subscription is its acknowledgment.",
        section=f"{_PAGE}#acknowledgment",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="subscriptions/requested",
        summary="It announces only the changes that a subscription asked for.",
        section=f"{_PAGE}#opening-a-stream",
        revisions=STATELESS_REVISIONS,
    ),
)

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
# Each with the capability that allows it, and the key by which a subscription asks for it.
CHANGES = {
    "notifications/tools/list_changed": (("tools", "listChanged"), "toolsListChanged"),
    "notifications/prompts/list_changed": (("prompts", "listChanged"), "promptsListChanged"),
    "notifications/resources/list_changed": (("resources", "listChanged"), "resourcesListChanged"),
    "notifications/resources/updated": (("resources", "subscribe"), "resourceSubscriptions"),
}
_SUBSCRIPTION_ID = f"{META_PREFIX}subscriptionId"


class Announcements:
    """Follows the log level and the subscriptions."""

    def __init__(self, talk: Conversation) -> None:
        self._talk = talk
        self.subscriptions: dict[object, SentRequest] = {}
        self.log_level: object = None
        self._acknowledged: set[object] = set()

    def logged(self, params: Json) -> None:
        talk, level = self._talk, params["level"]
        problem = "the server sent a log message but does not declare `logging`"
        talk.require("logging/declared", talk.may_offer("logging"), problem)
        if talk.is_stateless:
            calls = [request for request in talk.open.values() if request.method != "subscriptions/listen"]
            is_wanted = any(_reaches(level, request.meta("logLevel")) for request in calls)
            is_wanted = is_wanted and member(params, "_meta", _SUBSCRIPTION_ID) is None
            problem = f"the server sent a log message of level {level} that no open request asked for"
            talk.require("logging/requested", is_wanted, problem)
        elif self.log_level in LOG_LEVELS and talk.is_stdio:
            problem = f"the server sent a log message of level {level} after the level was set to {self.log_level}"
            talk.require("logging/level", _reaches(level, self.log_level), problem)

    def acknowledged(self, params: Json) -> None:
        self._acknowledged.add(self._subscription_id(ACKNOWLEDGED, params))
        self._talk.judge("subscriptions/acknowledged-first", None)

    def changed(self, method: str, params: Json) -> None:
        talk = self._talk
        capability, key = CHANGES[method]
        if not talk.is_stateless:
            problem = f"the server sent {method} but does not declare `{'.'.join(capability)}`"
            judge_negotiated(talk, talk.may_offer(*capability), problem)
            return
        if talk.server_capabilities is None:
            return
        unasked = f"the server sent {method}, which no subscription asked for"
        if not self.subscriptions:
            talk.judge("subscriptions/requested", unasked)
            return
        subscription_id = self._subscription_id(method, params)
        if subscription_id is not None:
            problem = f"the server sent {method} before it acknowledged the subscription"
            talk.require("subscriptions/acknowledged-first", subscription_id in self._acknowledged, problem)
            is_asked_for = member(self.subscriptions[subscription_id].params, "notifications", key)
            talk.require("subscriptions/requested", is_asked_for, unasked)

    def _subscription_id(self, method: str, params: Json) -> object:
        given = member(params, "_meta", _SUBSCRIPTION_ID)
        is_known = is_id(given) and given in self.subscriptions
        problem = f"{method} does not have the id of a subscription as {_SUBSCRIPTION_ID} in its `_meta`"
        self._talk.require("subscriptions/id", is_known, problem)
        return given if is_known else None


def _reaches(level: str, lowest: object) -> bool:
    return lowest in LOG_LEVELS and LOG_LEVELS.index(level) >= LOG_LEVELS.index(lowest)
