"""Keeping keys out of the settings file."""

import os
import re

from ..core.errors import InputError


def expand(value: str, setting: str) -> str:
    """The value with each `${NAME}` read from the environment."""

    def lookup(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"{setting} needs the environment variable {match[1]}")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", lookup, value)
