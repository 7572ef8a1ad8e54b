"""Imports litellm, which takes seconds, with its side effects switched off."""

import logging
import os
import warnings
from functools import cache
from typing import Any

_SWITCHES = {
    # The catalogue drives parameter rules as well as prices; a download could change a run.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    # Otherwise litellm loads a .env from beside its own installation.
    "LITELLM_MODE": "PRODUCTION",
    # Its connection pool would silently cap --concurrency. A total of 0 would mean 100.
    "AIOHTTP_CONNECTOR_LIMIT": "100000",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "0",
}


@cache
def load_litellm() -> Any:
    os.environ.update(_SWITCHES)
    # Its types draw this warning from pydantic on the first call of some routes.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
    import litellm

    litellm.drop_params = False
    litellm.suppress_debug_info = True
    # Its log lines would break the progress bar, and can quote a key that a server echoed.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
