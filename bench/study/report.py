"""The tables of docs/study.md, from the recording in the repository: `python -m bench.study.report`."""

import json
from pathlib import Path
from statistics import fmean, median

from bench.study.pack import RESULTS
from driftscope.core.depth import measure
from driftscope.core.records import Depth
from driftscope.monitor.demo.recording import PROBES, takes
from driftscope.probes.probe import Sample, sample_of
from driftscope.probes.sets import read_set

PASSAGES = Path(__file__).with_name("passages.jsonl")
CONTEXTS = {
    "clean": "Clean",
    "short": "Three short exchanges",
    "small": "Small: the first 3 turns",
    "large": "Large: all 8 turns",
    "with-thinking": "Small, with a line of thinking in each reply",
    "one-message": "Small, as one user message",
    "clean+rules": "Tier 1: clean, with the rules",
    "small+rules": "Tier 1: small, with the rules",
    "compacted": "Tier 2: large, compacted",
    "handed-off": "Tier 3: the brief and the model's reply to it",
}


def samples_by_context():
    probes, screened = {probe.question: probe for probe in read_set(PROBES).fixed}, set()
    found = {context: [] for context in CONTEXTS}
    for take in takes():
        if (probe := probes.get(take.question)) and probe not in screened:
            screened.add(probe)
        elif probe and isinstance(sample := sample_of(probe, take.reply, True), Sample):
            found[take.context].append(sample)
    return found


def replies_table():
    yield "| Context | Input tokens | Replies | That think | Median thinking | Depth | Right |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for context, samples in samples_by_context().items():
        cells = (
            CONTEXTS[context],
            f"{median(s.input_tokens for s in samples):,.0f}",
            len(samples),
            sum(s.tokens > 0 for s in samples),
            f"{median(s.tokens for s in samples):.0f}",
            f"{fmean(s.depth.total if s.depth else 0 for s in samples):.1f}",
            sum(s.correct for s in samples),
        )
        yield row(cells)


def verdicts_table():
    results = {name: step["output"] for name, step in json.loads(RESULTS.read_text()).items()}
    yield "| Step | Verdict | Ratio to clean | Interval | Samples |"
    yield "|---|---|--:|---|--:|"
    for name in ("control", "small", "large", "with-thinking", "one-message", "compacted", "handed-off"):
        found = results[name]["sessions"][0] if name == "control" else results[name]
        interval = "{:.3f} to {:.3f}".format(*found["interval"])
        yield row((f"`{name}`", f"`{found['verdict']}`", f"{found['ratio']:.3f}", interval, found["samples"]))


def depth_table():
    passages = [json.loads(line) for line in PASSAGES.read_text().splitlines()]
    yield "| Proxy | Precision | Recall |"
    yield "|---|---|---|"
    for name in Depth.__struct_fields__:
        pairs = [(name in p["model_labels"], getattr(measure(p["text"]), name) > 0) for p in passages]
        both = sum(map(all, pairs))
        labelled, found = map(sum, zip(*pairs, strict=True))
        yield row((f"`{name}`", *(f"{both / of:.2f} ({both} of {of})" for of in (found, labelled))))


def row(cells):
    return f"| {' | '.join(map(str, cells))} |"


TABLES = (verdicts_table, replies_table, depth_table)

if __name__ == "__main__":
    print("\n\n".join("\n".join(table()) for table in TABLES))
