"""`${name}` in a test: its own folders and port, what it has saved, then the environment."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from assay import AssayError, Secrets
from assay.compare.rules import Rules
from assay.files.json_text import dump_json
from assay.files.variables import UnsetVariable, expand, mapped

_WHOLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}", re.ASCII)
_NAME = re.compile(r"(?<!\$)\$\{([A-Za-z_]\w*)", re.ASCII)
_RULES = Rules()


class CaseVariables:
    """A test's variables. Each of `own` is asked for only when used, so no folder or port is made in vain."""

    def __init__(self, own: Mapping[str, Callable[[], str]], env: Mapping[str, str], secrets: Secrets) -> None:
        self._saved: dict[str, Any] = {}
        self._own = own
        self._env = env
        self._secrets = secrets

    def save(self, name: str, path: str, value: Any) -> None:
        """Keep a value from a reply."""
        self._saved[name] = value
        self.hide_if_secret(name, path, value)

    def hide_if_secret(self, name: str, path: str, value: Any) -> None:
        """A value's name, or the last key of its path, may mark it as a secret."""
        self._secrets.learn({name: value, path.rpartition(".")[2]: value})

    def hide_issued_secrets(self, reply: Any) -> None:
        self._secrets.learn_issued(reply)

    def text(self, written: str, quote: Callable[[str], str] = str) -> str:
        if "${" not in written:
            return written
        try:
            return expand(written, {name: quote(value) for name, value in self._used_in(written).items()})
        except UnsetVariable as unset:
            name = unset.args[0]
            remedy = f"save it in an earlier step, set it, give a default (${{{name}:-VALUE}}), or escape it as $${{"
            raise AssayError(f"${{{name}}} is not set", help=remedy) from None

    def regex(self, written: str) -> str:
        return self.text(written, re.escape)

    def value(self, written: Any) -> Any:
        """A value to send. A string that is wholly one saved variable takes that variable's type."""
        value = mapped(written, self._typed, self.text)
        self._secrets.learn(value if isinstance(value, dict) else {"": value})
        return value

    def expected(self, written: Any) -> Any:
        """A value for the matcher, in which only what the file itself says can be a pattern."""

        def expanded(text: str) -> Any:
            if "${" not in text:
                return text
            return mapped(self._typed(text), _RULES.escaped)

        return mapped(written, expanded, self.text)

    def expected_text(self, written: Any) -> str:
        """A number or a flag that was left without quotes is the text that spells it."""
        if not isinstance(written, str):
            return dump_json(written)
        return _RULES.escaped(self.text(written)) if "${" in written else written

    def _used_in(self, written: str) -> dict[str, str]:
        found = {name: self._text_of(name) for name in _NAME.findall(written)}
        return {name: value for name, value in found.items() if value is not None}

    def _typed(self, written: str) -> Any:
        if "${" not in written:
            return written
        whole = _WHOLE.fullmatch(written)
        if whole and whole[1] in self._saved:
            return self._saved[whole[1]]
        return self.text(written)

    def _text_of(self, name: str) -> str | None:
        if name in self._own:
            return self._own[name]()
        if name in self._saved:
            value = self._saved[name]
            return value if isinstance(value, str) else dump_json(value)
        return self._env.get(name)
