"""Finds API keys, and keeps them out of everything that is written or printed."""

import json
import os
import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from bfi_adapt.errors import InputError

SECRET_NAME = re.compile(
    r"((?<!cache_)key|token|secret|password|auth|authorization|credentials)$", re.IGNORECASE
)

_ENV_FILE = Path(".env")
_from_env_file: dict[str, str] = {}


class Keys:
    """The secrets in the environment and in `./.env`. `named` is that of `--api-key-env`."""

    def __init__(self, api_key_env: str | None, params: Mapping[str, Any]) -> None:
        _load_env_file()
        names = [name for name in os.environ if name.endswith("_API_KEY") or name == api_key_env]
        for name in names:
            # A pasted line break would look like a server's fault, and be retried.
            os.environ[name] = os.environ[name].strip()
            if not os.environ[name]:  # as an unset secret is in CI
                del os.environ[name]
            elif not (os.environ[name].isascii() and os.environ[name].isprintable()):
                raise InputError(f"{name} holds a line break or a curly quote; paste the key again")

        self.named = os.environ.get(api_key_env) if api_key_env else None
        if api_key_env and not self.named:
            # The name is not repeated: it may be the key itself, given by mistake.
            raise InputError(
                "--api-key-env must name a variable that is set in the environment or in ./.env"
            )
        values = {v for name, v in os.environ.items() if name in names or SECRET_NAME.search(name)}
        self._secrets = sorted(filter(_is_secret, values), key=len, reverse=True)
        in_faults = {value for value in values if len(value) >= 6}
        self._in_faults = [*map(_however_escaped, sorted(in_faults, key=len, reverse=True))]
        if self.redact(stored := json.dumps(params)) != stored:
            raise InputError("--param: a key would be stored with the run; use --api-key-env")

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text

    def redact_fault(self, text: str) -> str:
        """An error's text is still encoded, and loses nothing with a key that is a plain word."""
        for pattern in self._in_faults:
            text = pattern.sub("[key]", text)
        return text


def _however_escaped(secret: str) -> re.Pattern[str]:
    spellings = (c if c.isalnum() else rf"(?:\\*{re.escape(c)}|\\+u{ord(c):04x})" for c in secret)
    return re.compile("".join(spellings), re.IGNORECASE)


def _load_env_file() -> None:
    """The environment prevails, but not with what an earlier run took from the file."""
    try:
        text = _ENV_FILE.read_text(encoding="utf-8-sig") if _ENV_FILE.is_file() else ""
    except UnicodeDecodeError:
        raise InputError(".env: this is not UTF-8 text; save it as UTF-8") from None
    for entry in parse_stream(StringIO(text)):
        if entry.error:
            raise InputError(f".env, line {entry.original.line}: expected NAME=value")
    for name, value in dotenv_values(stream=StringIO(text)).items():
        if value and os.environ.get(name) in (None, _from_env_file.get(name)):
            os.environ[name] = _from_env_file[name] = value.strip()


def _is_secret(value: str) -> bool:
    """A placeholder such as "none" or "anything" is an ordinary word in a model's reply."""
    return len(value) >= 16 or (len(value) >= 6 and not value.isalpha())


def public_address(url: str) -> str:
    """A URL without the parts that can hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
