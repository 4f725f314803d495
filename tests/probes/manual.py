"""Runs the examples of a page of the manual as they are written."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
ENDPOINT = "http://127.0.0.1:8089/v1"


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def commands(page):
    """The arguments of each `driftscope` line."""
    lines = "".join(examples(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines]


def json_names(page):
    """The fields in the first column of the page's JSON table."""
    table = re.search(r"^\| (?:JSON|Field) \|.*?\n(?:\n|\Z)", (DOCS / page).read_text(), re.M | re.S)[0]
    return {name for row in table.strip().split("\n") for name in re.findall(r"`(\w+)", row.split("|")[1])}


def names_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(names_in, value.values()))
    return set().union(*map(names_in, value)) if isinstance(value, list) else set()
