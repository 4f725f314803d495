"""Invented histories with a known truth: as sums for the statistics, and as events and spans for the rest."""

import math
import random
import time

from msgspec.structs import astuple

from driftscope.audit.trends.history import history_of
from driftscope.audit.trends.sums import OPENING_CALLS, PACKED, CallCounts, Phase, Stretch, Sums
from driftscope.core.text import digest
from tests.events import info, turns
from tests.otel.wire import chat

DAY = 86400
START = 1_790_000_000
_SESSION_FIELDS = {"agent": "app", "project": None, "build": None, "version": None}


def thoughts(chance, calls, level=1.0, share=1.0, context_ratio=1.0, share_ratio=1.0):
    """(context, tokens) for each call. Sessions differ from each other, and calls more."""
    own_level = 400 * level * chance.lognormvariate(0, 0.4)
    context = 10_000
    for _ in range(calls):
        context += round(chance.expovariate(1 / 4000))
        steps = math.log(context / 10_000, 4)
        thinks = chance.random() < share * share_ratio**steps
        tokens = math.ceil(own_level * context_ratio**steps * chance.lognormvariate(0, 0.7))
        yield context, tokens if thinks else 0


def sessions(count, seed=0, calls=3, days=(0, 10), model="m", effort=None, estimated=False, **more):
    """Other keywords are a session's labels, or go to `thoughts`."""
    chance = random.Random(seed)
    labels = {name: more.pop(name, usual) for name, usual in _SESSION_FIELDS.items()}
    labels["project"] = labels["project"] and digest(labels["project"])
    made = []
    for n in range(count):
        packed = b"".join(
            PACKED.pack(*astuple(CallCounts(context, tokens, Phase.AFTER_OTHER, place < OPENING_CALLS)))
            for place, (context, tokens) in enumerate(thoughts(chance, calls, **more))
        )
        stretch = Stretch(model, effort, START + DAY * chance.uniform(*days), estimated, packed)
        id = f"{seed}-{model}-{days}-{n}"
        made.append(Sums(session=id, **labels, prompt_tokens=0, compacted_tokens=0, stretches=(stretch,)))
    return made


def history(*groups):
    return history_of(sums for group in groups for sums in group)


def days_ago(days):
    """Early on that day. Sessions on both sides of midnight are judged as those of two days."""
    return (time.time() // DAY - days) * DAY + 3600


def events(count, name, start, level=1.0, calls=3, context_ratio=1.0, **labels):
    """Sessions a minute apart."""
    chance = random.Random(name)
    made = []
    for n in range(count):
        id = f"{name}-{n}"
        made.append(info(id, start + 60 * n, **{"cwd": None} | labels))
        sizes, lengths = zip(*thoughts(chance, calls, level, context_ratio=context_ratio), strict=True)
        own = turns(lengths, id, start + 60 * n)
        for call, size in zip(own[1::2], sizes, strict=True):
            call.input_tokens = size
        made += own
    return made


def spans(count, name, start, level=1.0, **attributes):
    """Sessions of three calls, five seconds apart."""
    chance = random.Random(name)
    return [
        chat(
            f"chatcmpl-{digest(f'{name}-{n}-{place}', length=24)}",
            f"{name}-{n}",
            (context, tokens + 50, tokens),
            start=start + 5 * n + place,
            **attributes,
        )
        for n in range(count)
        for place, (context, tokens) in enumerate(thoughts(chance, 3, level))
    ]
