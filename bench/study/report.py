"""The tables behind docs/study.md, from the tapes in the repository: `python -m bench.study.report`."""

import json
from pathlib import Path
from statistics import median

from bench.study import shortening, skipping
from bench.study.__main__ import run_side_by_side
from driftscope.core import depth
from driftscope.core.records import Depth
from driftscope.core.settings import Thresholds
from driftscope.monitor.demo.tape import ASKED, FOLDER, ORDERS, REVIEWS, TREATED, read_tape
from driftscope.probes.probe import Sample, lengths, sample_of
from driftscope.probes.stats.verdict import measure

PASSAGES = Path(__file__).with_name("passages.jsonl")
ARMS = {
    skipping.CLEAN: "A new session for each order",
    skipping.UNTREATED: "The session, untreated",
    TREATED: "After `mitigate`",
    skipping.RETRYING: "The same, in an app that asks again after an empty reply",
}
_CLEAN_INPUT = 300  # tokens; a probe with nothing before it takes fewer


def table(header, rows):
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (header, rule, *rows))


def with_interval(found):
    """Of a measurement as the commands print it."""
    low, high = found["interval"]
    return f"{found['ratio']:.2f} ({low:.2f} to {high:.2f})"


def ratio(clean, others):
    found = measure(clean, others, Thresholds())
    return with_interval({"ratio": found.ratio, "interval": found.interval})


def turns_of(arm):
    """The calls for each order."""
    turns = []
    for call in read_tape(FOLDER / ORDERS):
        if call.place.part == arm:
            if any(message["role"] == "user" for message in call.app.added):
                turns.append([])
            turns[-1].append(call)
    return turns


def thoughts_of(arm):
    """Calls before the order is looked up are compared among themselves, and so are those after."""
    for turn in turns_of(arm):
        step = "look up"
        for call in turn:
            yield step, call.reply.reasoning_tokens or 0
            step = "answer" if "tool_calls" in call.app.kept else step


def arms_table():
    def row(arm):
        thoughts = list(thoughts_of(arm))
        tokens = [count for _, count in thoughts]
        answers = [turn[-1].app.kept["content"] for turn in turns_of(arm)]
        right = sum(map(skipping.is_right, skipping.LATER_ORDERS, answers))
        return (
            ARMS[arm],
            f"{sum(map(bool, tokens))} of {len(tokens)}",
            f"{median(tokens):.0f}",
            "" if arm == skipping.CLEAN else ratio(list(thoughts_of(skipping.CLEAN)), thoughts),
            right,
            len(answers) - right - answers.count(""),
            answers.count(""),
        )

    header = ("Arm", "Calls that think", "Median tokens", "Length against new sessions")
    return table((*header, "Right", "Wrong", "No answer"), map(row, ARMS))


def sweep_table(said):
    sweep = said["sweep"]["probe"]
    points = sorted(sweep["points"], key=lambda point: point["context_tokens"])
    rows = [
        (f"~{point['context_tokens']:,}", with_interval(point["growth"]), point["growth"]["samples"])
        for point in points
    ]
    return table(("Tokens of the session", "Length against 500 tokens of notes", "Probes"), rows)


def remedies_table(said):
    def row(name):
        mitigated = said[name]["mitigate"]
        [step] = mitigated["tiers"] + mitigated["remedies"]
        ratios = (with_interval(step[side]) if step[side] else "" for side in ("before", "after"))
        return f"`{name}`", *ratios, step["message"]

    return table(("Remedy", "Without", "With", "`mitigate` said"), map(row, shortening.REMEDIES))


def probe_samples():
    """Each with whether it was asked in a clean context."""
    for call in read_tape(FOLDER / REVIEWS):
        probe = next((each for each in shortening.PROBES.values() if each.question in call.question), None)
        if (
            call.place.part == ASKED
            and probe
            and isinstance(sample := sample_of(probe, call.reply, True), Sample)
        ):
            yield sample.input_tokens < _CLEAN_INPUT, sample


def direct_table():
    probes = shortening.PROBES
    clean = [sample for is_clean, sample in probe_samples() if is_clean]

    def row(arm, title):
        calls = (call for call in read_tape(FOLDER / REVIEWS) if call.place.part.startswith(f"{arm}/"))
        found = (sample_of(probes[call.place.part.split("/")[1]], call.reply, True) for call in calls)
        samples = [each for each in found if isinstance(each, Sample)]
        right = sum(bool(sample.correct) for sample in samples)
        return title, ratio(lengths(clean), lengths(samples)), f"{right} of {len(samples)}"

    rows = (
        row(shortening.WITHOUT_BREVITY, "The probes, in the session with no request for two sentences"),
        row(shortening.IN_SESSION, "With a number to look up, in the session"),
        row(shortening.FRESH, "The same, in a fresh context with only the output that holds it"),
    )
    return table(("Asked", "Length against clean probes", "Right"), rows)


def depth_table():
    """The passages are random paragraphs of 60 to 900 characters, labelled by a model blind to the counts.

    The labels: it raises a possibility or another approach; checks or doubts its own work; drops something
    that it said or tried; points back to the prompt or an earlier result.
    """
    passages = [json.loads(line) for line in PASSAGES.read_text().splitlines()]

    def row(name):
        pairs = [
            (name in p["model_labels"], getattr(depth.measure(p["text"]), name, 0) > 0) for p in passages
        ]
        both = sum(map(all, pairs))
        labelled, found = map(sum, zip(*pairs, strict=True))
        return f"`{name}`", *(f"{both / of:.2f} ({both} of {of})" for of in (found, labelled))

    return table(("Proxy", "Precision", "Recall"), map(row, Depth.__struct_fields__))


FROM_THE_TAPES = (arms_table, direct_table, depth_table)
FROM_THE_COMMANDS = (sweep_table, remedies_table)

if __name__ == "__main__":
    replayed = run_side_by_side(("sweep", *shortening.REMEDIES), FOLDER)
    tables = [*(make() for make in FROM_THE_TAPES), *(make(replayed) for make in FROM_THE_COMMANDS)]
    print("\n\n".join(tables))
