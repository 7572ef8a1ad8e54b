"""Finds API keys, and keeps them out of everything that is written or printed."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream

from bfi_adapt.errors import InputError
from bfi_adapt.inputs.paths import LARGEST_CONFIG_FILE, open_text

_SECRET_NAME = re.compile(
    r"((?<!cache_)key|token|secret|password|auth|authorization|credentials|cookie"
    r"|connection_string|api_?keys)$",
    re.IGNORECASE,
)
_SECRET_WORD = (
    r"(?<![\w-])(?!(?:sort|cache|primary|partition)_)[\w-]{0,30}"
    r"(?:key|token|secret|passw(?:or)?d|pwd|auth|sig|signature)"
)
_SECRET_IN_TEXT = re.compile(
    # The password or the token in an address.
    r"(?P<before>://[^/\s:@]*:(?=[^/\s]+@)|://(?=[^/\s:@]{16,}@)"
    # A value in a query or a connection string, and one in a header or in JSON.
    rf"|{_SECRET_WORD}=(?=[^\s&;]{{6}})|[?&]code=(?=[^\s&]{{16}})"
    rf"|{_SECRET_WORD}[\"']?: ?[\"']?(?=[\w-]{{0,200}}\d)(?=[\w-]{{8}})"
    r"|\b(?:bearer |(?-i:Basic ))(?=[\w.~+/=-]{0,200}\d)(?=[\w.~+/=-]{8}))[^\s&;@#'\"]+"
    # The keys of OpenAI, Anthropic, OpenRouter, Groq, Hugging Face, GitHub and Google.
    r"|\b(?-i:sk-|gsk_|hf_|ghp_|AIza)(?=[\w-]{0,200}[A-Z\d])[\w-]{20,}",
    re.IGNORECASE,
)
# Any other part of an address's path may be a key.
_PLAIN_PATH_PART = re.compile(
    r"|v\d\w{0,6}|api|anthropic|beta|chat|compatible-mode|completions|deployments|inference|models"
    r"|openai|paas"
)
_HIDDEN = "[key]"
# A key of this length does not occur in other text by chance.
_UNMISTAKABLE_LENGTH = 16

_ENV_FILE = Path(".env")
_from_env_file: dict[str, str] = {}


class Keys:
    """Finds the secrets in the environment, `./.env` and the address, and redacts them from text.

    `named` is the key that `--api-key-env` points to. `provider` is litellm's name for the
    provider, which is also the prefix of its environment variables.
    """

    def __init__(
        self,
        api_key_env: str | None,
        params: Mapping[str, Any],
        *,
        api_base: str | None,
        model: str,
        provider: str | None = None,
        reads_env_file: bool = True,
    ) -> None:
        if reads_env_file:
            load_env_file()
        names = [name for name in os.environ if name.endswith("_API_KEY") or name == api_key_env]
        for name in names:
            # A pasted line break would look like a server error, and be retried.
            os.environ[name] = os.environ[name].strip()
            if not os.environ[name]:  # CI turns an unset secret into an empty variable
                del os.environ[name]
            elif not (os.environ[name].isascii() and os.environ[name].isprintable()):
                raise InputError(f"{name} has a line break or a curly quote; paste the key again")

        self.named = os.environ.get(api_key_env) if api_key_env else None
        self._is_named = bool(api_key_env)
        found = {name: os.environ[name] for name in os.environ if is_secret_name(name)}
        in_address = {part for part in _secrets_in_address(api_base or "") if part not in model}
        sent = {self.named or "", *in_address}
        if provider:
            sent |= {value for name, value in found.items() if name.startswith(provider.upper())}
        values = {value for value in {*found.values(), *sent} if len(value) >= 6}
        longest_first = sorted(values, key=len, reverse=True)
        self._in_errors = [_escaped_pattern(value) for value in longest_first]
        # A short secret is redacted from replies only if it was sent to the server and is not an
        # ordinary word, such as the placeholder "anything".
        self._in_replies = [
            value
            for value in longest_first
            if len(value) >= _UNMISTAKABLE_LENGTH or (value in sent and not value.isalpha())
        ]
        stored = json.dumps(params)
        if self.redact(stored) != stored:
            raise InputError("--param: a key would be stored with the run; use --api-key-env")

    @classmethod
    def of_user_code(cls, name: str) -> "Keys":
        """The secrets in the environment. A user's code finds its own, so `./.env` is not read."""
        return cls(None, {}, api_base=None, model=name, reads_env_file=False)

    def require_named(self) -> None:
        if self._is_named and not self.named:
            # The name is not repeated: it may be the key itself, given by mistake.
            raise InputError(
                "--api-key-env must name a variable that is set in the environment or in ./.env"
            )

    def redact(self, text: str) -> str:
        """Hides the keys in a reply."""
        for secret in self._in_replies:
            text = text.replace(secret, _HIDDEN)
        return text

    def redact_fault(self, text: str) -> str:
        """Hides keys in an error. Unlike `redact`, also escaped keys and ones that are words."""
        for pattern in self._in_errors:
            text = pattern.sub(_HIDDEN, text)
        return text


def secret_within(options: Mapping[str, Any]) -> str | None:
    """The name of the first option that contains a key, searching nested mappings and lists."""
    for name, value in options.items():
        hidden = without_secrets({name: value})[name]
        if isinstance(value, Mapping) and isinstance(hidden, Mapping) and hidden != value:
            return secret_within(value)
        if json.dumps(hidden) != json.dumps(value):
            return name
    return None


def without_secrets(value: Any) -> Any:
    """Returns options or text with every key hidden, for display.

    A key is recognised by its option's name, its position in a URL or header, a provider's prefix,
    or by matching a secret environment variable.
    """
    if isinstance(value, Mapping):
        return {n: _HIDDEN if is_secret_name(n) else without_secrets(v) for n, v in value.items()}
    if isinstance(value, list):
        return [without_secrets(element) for element in value]
    if not isinstance(value, str):
        return value
    for name, secret in os.environ.items():
        if len(secret) >= _UNMISTAKABLE_LENGTH and is_secret_name(name):
            value = value.replace(secret, _HIDDEN)
    return _SECRET_IN_TEXT.sub(lambda found: (found["before"] or "") + _HIDDEN, value)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def refuse_login_in_address(api_base: str) -> None:
    address = urlsplit(api_base)
    if address.username or address.password:
        raise InputError("--api-base: give a key with --api-key-env, not in the address")


def public_address(url: str) -> str:
    """The URL without the parts that could contain a key."""
    parts = urlsplit(url)
    path = (part if _PLAIN_PATH_PART.fullmatch(part) else "..." for part in parts.path.split("/"))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{'/'.join(path)}"


def _secrets_in_address(url: str) -> set[str]:
    """The parts of a URL that may be keys, as typed and decoded, since a server may echo either."""
    parts = urlsplit(url)
    query = [pair.partition("=") for pair in parts.query.split("&")]
    found = {value for name, _, value in query if name != "api-version"}
    found |= {part for part in parts.path.split("/") if not _PLAIN_PATH_PART.fullmatch(part)}
    found.add(parts.password or "")
    return found | set(map(unquote, found))


def _escaped_pattern(secret: str) -> re.Pattern[str]:
    """A pattern that matches the secret in any case, with or without backslash escapes."""
    spellings = (c if c.isalnum() else rf"(?:\\*{re.escape(c)}|\\+u{ord(c):04x})" for c in secret)
    return re.compile("".join(spellings), re.IGNORECASE)


def load_env_file() -> None:
    """Loads `./.env` into the environment. It overwrites only variables that it set earlier."""
    if not _ENV_FILE.is_file():
        return
    with open_text(_ENV_FILE, LARGEST_CONFIG_FILE) as file:
        entries = list(parse_stream(file))
    for entry in entries:
        if entry.error:
            raise InputError(f".env, line {entry.original.line}: expected NAME=value")
    pairs = [(entry.key, entry.value) for entry in entries if entry.key is not None]
    for name, value in resolve_variables(pairs, override=True).items():
        if value and os.environ.get(name) in (None, _from_env_file.get(name)):
            os.environ[name] = _from_env_file[name] = value.strip()
