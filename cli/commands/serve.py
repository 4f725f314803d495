"""`driftscope serve`: the engine without a screen."""

import argparse
import gc
import json
import os
from contextlib import suppress

from ...core.errors import Exit
from ...core.paths import runtime_path
from ...core.store import Store
from ...monitor.collector.collector import Collector
from ...monitor.jobs import JobContext
from ..ending import when_told_to_end
from ..options import add_listeners
from ..output import note

# A request's spans live only until it is stored. By default they would be searched for cycles many times.
_OBJECTS_A_COLLECTION = 20_000


def configure(parser: argparse.ArgumentParser) -> None:
    add_listeners(parser)


def run(args: argparse.Namespace) -> int:
    from ...monitor.collector.otlp import listening

    # Refuses a bad address now, rather than in a job.
    listening(args.settings, args.otlp_grpc, args.otlp_http)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    ended = when_told_to_end()
    with Store.open() as store:
        store.share_as_set(args.settings)
        collector = Collector(JobContext(store, otlp_grpc=args.otlp_grpc, otlp_http=args.otlp_http))
        collector.start()
        if not collector.collecting.wait(1):
            note("Another driftscope is collecting into this store; waiting to take over.")
        said: set[str] = set()
        while not ended.wait(0.25):
            current = _standing(collector)
            for line in sorted(current - said):
                note(line)
            for line in sorted(said - current):
                note(f"No longer: {line}")
            said = current
        collector.stop()
    return Exit.OK


def _standing(collector: Collector) -> set[str]:
    context = collector.context
    lines = {f"{name}: {problem}" for name, problem in dict(context.problems).items()}
    if collector.collecting.is_set():
        lines.add(f"Collecting into {context.store.path}")
        with suppress(OSError, ValueError):
            bound = json.loads((runtime_path() / "listeners.json").read_bytes())
            own = [name for name in ("grpc", "http") if name in bound and bound["pid"] == os.getpid()]
            lines.update(f"Taking OTLP over {name} at {bound[name]}" for name in own)
    return lines
