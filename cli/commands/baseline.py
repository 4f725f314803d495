"""`driftscope baseline [TARGET]`: how long a model thinks about hard probes in a clean context."""

import argparse
from collections import Counter
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from ...core.errors import Exit, InputError
from ...monitor.actions.targets import model_target
from ..acting import add_probing, carry_out, probing_arguments
from ..output import print_json, print_table, say
from ..targets import add_endpoint, add_target, endpoint_of, open_target

if TYPE_CHECKING:
    from ...monitor.actions.baseline import BaselineResult
    from ...probes.probe import Probe, Sample

_GRADES = {True: "right", False: "wrong", None: "ungraded"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser, optional=True)
    parser.add_argument(
        "--fresh", action="store_true", help="replace the cached baseline, as after a model change"
    )
    add_probing(parser)
    add_endpoint(parser)


def run(args: argparse.Namespace) -> int:
    from ...monitor.actions import baseline

    if args.target:
        target = open_target(args)
    elif args.model:
        target = model_target(endpoint_of(args), args.settings)
        if not args.probes and not args.domain:
            args.domain = "math"  # There is no context to infer one from.
    else:
        raise InputError("name a TARGET whose model to measure, or give --endpoint and --model")
    options = baseline.BaselineOptions(**probing_arguments(args), fresh=args.fresh)
    with target:
        result = carry_out(baseline.prepare(target, options), args)
    summary = _summary(result)
    if args.json:
        print_json(summary)
    else:
        _print_text(summary)
    return Exit.OK if result.baseline.usable else Exit.INCONCLUSIVE


def _summary(result: "BaselineResult") -> dict[str, Any]:
    baseline = result.baseline
    probes: list[dict[str, Any]] = []
    for probe in baseline.probes:
        own = baseline.of(probe)
        graded = [sample.correct for sample in own if sample.correct is not None]
        checks = [sample.depth.self_checks for sample in own if sample.depth is not None]
        probes.append(
            {
                "id": probe.id,
                "reasoning_tokens": [sample.tokens for sample in own],
                "median_tokens": median(sample.tokens for sample in own) if own else None,
                "accuracy": fmean(graded) if graded else None,
                "self_checks": fmean(checks) if checks else None,
                "ungraded": len(own) - len(graded),
                **_answers(probe, own),
            }
        )
    return {
        "key": baseline.key,
        "model": baseline.model,
        "effort": baseline.effort,
        "domain": baseline.domain,
        "usable": baseline.usable,
        "samples": len(baseline.samples),
        "probes": probes,
        "rejected": [
            {"id": trial.probe.id, "reason": trial.rejected, **_answers(trial.probe, trial.samples)}
            for trial in baseline.trials
            if trial.rejected
        ],
        "spare": [
            {"id": trial.probe.id, **_answers(trial.probe, trial.samples)}
            for trial in baseline.trials
            if not trial.rejected and trial.probe not in baseline.probes
        ],
        "notes": result.notes,
        "spent": result.spent,
    }


def _answers(probe: "Probe", samples: "list[Sample]") -> dict[str, Any]:
    """The key, and each different answer, the commonest first."""
    kept = Counter((s.answer, s.correct, s.remark) for s in samples if s.answer is not None)
    answers = [
        {"answer": answer, "count": count, "grade": _GRADES[correct], "remark": remark}
        for (answer, correct, remark), count in kept.most_common()
    ]
    return {"key": probe.key_text, "answers": answers}


def _print_answers(entry: dict[str, Any], standing: str = "") -> None:
    say(f"{entry['id']}: key {entry['key']}{standing}")
    for given in entry["answers"]:
        remark = f" ({given['remark']})" if given["remark"] else ""
        say(f"  {given['count']:>2} {given['grade']:<8} {given['answer']}{remark}")


def _print_text(summary: dict[str, Any]) -> None:
    say(f"Baseline of {summary['model']} on {summary['domain']}: {summary['samples']} clean samples")
    rows = (
        (
            probe["id"],
            len(tokens),
            round(probe["median_tokens"]),
            f"{min(tokens):,} to {max(tokens):,}",
            None if probe["accuracy"] is None else f"{probe['accuracy']:.0%}",
            None if probe["self_checks"] is None else f"{probe['self_checks']:.1f}",
        )
        for probe in summary["probes"]
        if (tokens := probe["reasoning_tokens"])
    )
    print_table(("PROBE", "SAMPLES", "MEDIAN", "RANGE", "CORRECT", "SELF-CHECKS"), rows, right=range(1, 6))
    for probe in summary["probes"]:
        _print_answers(probe)
    for spare in summary["spare"]:
        _print_answers(spare, "; not needed")
    for rejected in summary["rejected"]:
        _print_answers(rejected, f"; rejected: {rejected['reason']}")
    for line in (*summary["notes"], f"Spent: {summary['spent']}"):
        say(line)
