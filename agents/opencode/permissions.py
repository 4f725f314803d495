"""The rules under which a fork is offered the session's tools, and can run none of them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ...conversation.data import Json, objs, to_json
from ..forking.snapshot import json_object

_ASK_FOR_EVERYTHING: Json = {"permission": "*", "pattern": "*", "action": "ask"}


def withhold_permissions(database: Path, agents_rules: list[Json]) -> None:
    """Makes all that the copied session may do need a consent, which a headless run refuses.

    A session's rules come after its agent's, and the last match wins. Denials are repeated, since a denied
    tool is left out of the request.
    """
    with closing(sqlite3.connect(database)) as copy, copy:
        [stored] = copy.execute("SELECT permission FROM session").fetchone()
        own_rules = objs(json_object(f'{{"rules": {stored or "[]"}}}').get("rules"))
        rules = [_ASK_FOR_EVERYTHING, *map(_at_most_asking, [*agents_rules, *own_rules])]
        copy.execute("UPDATE session SET permission = ?", [to_json(rules)])


def _at_most_asking(rule: Json) -> Json:
    return rule if rule.get("action") == "deny" else rule | {"action": "ask"}
