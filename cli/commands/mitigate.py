"""`driftscope mitigate TARGET`: try each tier on forks, and deploy those that are measured to gain."""

import argparse
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from ...core.errors import Exit, InputError
from ...core.records import Measurement
from ...core.treatment import ACTIONS, REMEDY_NAMES, TREATMENT_NAMES, TreatmentName
from ..acting import add_output, add_probing, carry_out, probing_arguments
from ..output import print_json, say
from ..output_files import checked_output
from ..targets import add_endpoint, add_target, open_target

if TYPE_CHECKING:
    from ...mitigation.escalation import TierResult
    from ...monitor.actions.targets import Target


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add_output(parser, "of a conversation file: write it here with the remedies that gained")
    parser.add_argument("--read-only", action="store_true", help="only show the estimate")
    parser.add_argument("--dry-run", action="store_true", help="measure every tier on forks, and deploy none")
    parser.add_argument(
        "--only",
        metavar="REMEDY",
        action="append",
        choices=REMEDY_NAMES,
        help=f"try just this one of {', '.join(REMEDY_NAMES)}; may be repeated",
    )
    parser.add_argument(
        "--shortening", action="store_true", help="treat shorter thinking, even if the model also skips it"
    )
    parser.add_argument(
        "--remove",
        metavar="REMEDY",
        choices=(*TREATMENT_NAMES, "all"),
        help="take off replay, cue, effort, flatten or all",
    )
    add_probing(parser)
    add_endpoint(parser)


def run(args: argparse.Namespace) -> int:
    from ...monitor.actions import mitigate

    with open_target(args) as target:
        if args.remove:
            return _remove(target, args.remove, args.json)
        output = checked_output(args.output, target)
        if output and not target.subject.supports("export"):
            raise InputError("-o is for a conversation file; for a session use `compact -o` or `handoff -o`")
        options = mitigate.MitigateOptions(
            **probing_arguments(args),
            dry_run=args.dry_run,
            only=tuple(args.only or ()),
            shortening=args.shortening,
        )
        plan = mitigate.prepare(target, options)
        if args.read_only:
            return _preview(plan.lines, args.json)
        result = carry_out(plan, args)
        escalation = result.escalation
        notes = list(escalation.notes)
        if output:
            remedies = escalation.remedies
            target.subject.export(remedies.view, remedies.rules, remedies.model).save(output)
            notes.append(f"Written to {output}.")
        elif escalation.steps and not target.subject.has_session():
            notes.append("The file is unchanged; pass -o FILE to write it with the remedies.")
    if args.json:
        measured = {"before": asdict(escalation.before), "after": asdict(escalation.after)}
        tried = {
            "tiers": [_fields(step) for step in escalation.steps if not step.treatment],
            "remedies": [_fields(step) for step in escalation.steps if step.treatment],
            "measured_on": "own_steps" if escalation.skipping else "probes",
            "compensated": escalation.compensated,
        }
        if escalation.skipping:
            notes = [mitigate.before_in_words(escalation), mitigate.after_in_words(escalation), *notes]
        print_json(measured | tried | {"notes": notes, "spent": result.spent})
    else:
        before = f"Before: {mitigate.before_in_words(escalation)}"
        after = f"After: {mitigate.after_in_words(escalation)}" if escalation.steps else mitigate.NO_DRIFT
        for line in (before, *mitigate.tier_lines(escalation), after, *notes, f"Spent: {result.spent}"):
            say(line)
    if escalation.recovered:
        return Exit.OK
    still_skips = escalation.skipping and not escalation.thinks_again
    return Exit.PROBLEM if still_skips or escalation.after.verdict == "drift" else Exit.INCONCLUSIVE


def _remove(target: "Target", name: str, as_json: bool) -> int:
    from ...mitigation.treatments import take_off

    names: list[TreatmentName] = [each for each in TREATMENT_NAMES if name in (each, "all")]
    removed = take_off(target.subject, target.store, names)
    if as_json:
        print_json({"removed": removed})
    else:
        say(f"Taken off: {', '.join(removed)}." if removed else "It was not in force.")
    return Exit.OK


def _preview(plan: tuple[str, ...], as_json: bool) -> int:
    notes = [*plan, "Nothing is tried or changed with --read-only."]
    if as_json:
        unmeasured = asdict(Measurement())
        print_json({"before": unmeasured, "after": unmeasured, "tiers": [], "notes": notes})
    else:
        say("\n".join(notes))
    return Exit.INCONCLUSIVE


def _fields(step: "TierResult") -> dict[str, object]:
    event = step.event
    return {
        "tier": step.tier,
        "action": step.treatment or ACTIONS[step.tier],
        "outcome": event.outcome if event else "not_tried",
        "before": event and event.before and asdict(event.before),
        "after": event and event.after and asdict(event.after),
        "successor": event and event.successor,
        "message": step.message,
        "paste": step.paste,
    }
