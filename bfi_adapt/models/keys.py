"""Finds API keys, and keeps them out of everything that is written or printed."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import load_dotenv

from bfi_adapt.errors import InputError

SECRET_NAME = re.compile(
    r"(key|token|secret|password|auth|authorization|credentials)$", re.IGNORECASE
)


class Keys:
    """The secrets in the environment and in `./.env`. `named` is that of `--api-key-env`."""

    def __init__(self, api_key_env: str | None, params: Mapping[str, Any]) -> None:
        try:
            load_dotenv(Path(".env"), encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(".env: this is not UTF-8 text; save it as UTF-8") from None
        names = [name for name in os.environ if name.endswith("_API_KEY") or name == api_key_env]
        for name in names:
            # A pasted line break would look like a server's fault, and be retried.
            os.environ[name] = os.environ[name].strip()
            if not os.environ[name]:  # as an unset secret is in CI
                del os.environ[name]

        self.named = os.environ.get(api_key_env) if api_key_env else None
        if api_key_env and not self.named:
            # The name is not repeated: it may be the key itself, given by mistake.
            raise InputError(
                "--api-key-env must name a variable that is set in the environment or in ./.env"
            )
        values = {v for name, v in os.environ.items() if name in names or SECRET_NAME.search(name)}
        self._secrets = sorted(filter(_is_secret, values), key=len, reverse=True)
        if self.redact(stored := json.dumps(params)) != stored:
            raise InputError("--param: a key would be stored with the run; use --api-key-env")

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


def _is_secret(value: str) -> bool:
    """A placeholder such as "none" or "anything" is an ordinary word in a model's reply."""
    return len(value) >= 16 or (len(value) >= 6 and not value.isalpha())


def public_address(url: str) -> str:
    """A URL without the parts that can hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
