"""Whether a string has a standard form."""

import base64
import datetime
import re

_ESCAPE = r"%[0-9A-Fa-f]{2}"
_URI = rf"[A-Za-z][A-Za-z0-9+.-]*+:(?:[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|{_ESCAPE})*+"
_VARIABLE = rf"(?:[A-Za-z0-9_.]|{_ESCAPE})++(?:\*|:[1-9][0-9]{{0,3}})?"
_URI_TEMPLATE = rf"(?:[^\x00-\x20\x7f\"%<>\\^`{{|}}]|{_ESCAPE}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*+\}})*+"
_TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:(?:[0-5][0-9]|60)(?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9])"
HTTP_TOKEN = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"


def is_uri(text: str) -> bool:
    """By RFC 3986: it has a scheme, and only the characters that a URI may have."""
    return bool(re.fullmatch(_URI, text))


def is_uri_template(text: str) -> bool:
    """By RFC 6570."""
    return bool(re.fullmatch(_URI_TEMPLATE, text))


def is_mime_type(text: str) -> bool:
    return bool(re.fullmatch(rf"{HTTP_TOKEN}/{HTTP_TOKEN}(?: *;.*)?", text))


def is_base64(text: str) -> bool:
    try:
        base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return False
    return True


def is_iso_8601(text: str) -> bool:
    try:
        datetime.datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def is_time(text: str) -> bool:
    """JSON Schema's `time`, which has an offset."""
    return bool(re.fullmatch(_TIME, text))


def is_date_time(text: str) -> bool:
    """JSON Schema's `date-time`, which has an offset."""
    parts = re.fullmatch(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[Tt ](.*)", text)
    return parts is not None and is_iso_8601(parts[1]) and is_time(parts[2])
