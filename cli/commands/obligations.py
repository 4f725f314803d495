"""`driftscope obligations [TARGET]`."""

import argparse
import sys
from pathlib import Path

from ...core.errors import Exit, InputError
from ...core.store import Store
from ...core.text import one_line, plural
from ...core.userfiles import write_atomic
from ...discipline import trust
from ...discipline.actions import actions_of
from ...discipline.project import Project, find_project
from ...discipline.rules import FILE_NAME
from ...discipline.state import discipline
from ...discipline.worktree import find_unlogged
from .. import ledger_view
from ..output import add_json_flag, add_yes_flag, confirm, note, print_json, say
from ..targets import add_target, open_target


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no TARGET, lists this project's rules and what has changed in it unlogged."
    add_target(parser, optional=True)
    parser.add_argument("--rules", metavar="FILE", type=Path, help=f"use this in place of {FILE_NAME}")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--init", action="store_true", help="propose rules for the project in this folder")
    instead.add_argument("--trust", action="store_true", help="allow the commands in this project's rules")
    instead.add_argument("--distrust", action="store_true", help="take that back")
    add_yes_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.target and (args.init or args.trust or args.distrust):
        raise InputError("--init, --trust and --distrust act on the current folder, and take no TARGET")
    if args.init:
        return _init(args)
    if args.target:
        return _ledger(args)
    project = find_project(Path.cwd(), args.rules)
    return _trust(project, args) if args.trust or args.distrust else _project(project, args.json)


def _ledger(args: argparse.Namespace) -> int:
    session = open_target(args).session
    folder = session.info.local_folder
    project = find_project(folder, args.rules)
    if folder is None and project.file is None:
        here = find_project(Path.cwd())
        project = Project(None, here.file, here.rules)
    state, unlogged = discipline(session, project), find_unlogged(project)
    edited = {action.path for action in actions_of(session, project)}
    if args.json:
        print_json(
            ledger_view.as_json(session, state) | {"unlogged": ledger_view.unlogged_json(unlogged, edited)}
        )
    else:
        ledger_view.print_ledger(session, state)
        ledger_view.print_unlogged(unlogged, edited)
    states = {duty.state for duty in state.duties}
    if state.claims or state.breaches or "missed" in states:
        return Exit.PROBLEM
    return Exit.INCONCLUSIVE if "unknown" in states else Exit.OK


def _project(project: Project, as_json: bool) -> int:
    obligations = [*project.obligations(), *project.rules.never]
    unlogged = find_unlogged(project)
    if as_json:
        rules = [{"id": obligation.id, "rule": obligation.describe()} for obligation in obligations]
        print_json(
            {"rules_file": project.file, "rules": rules, "unlogged": ledger_view.unlogged_json(unlogged)}
        )
    else:
        ledger_view.print_rules(project.file, obligations)
        ledger_view.print_unlogged(unlogged)
        if not unlogged:
            say("No log or changelog to compare the files with.")
    return Exit.PROBLEM if any(record.changes for record in unlogged) else Exit.OK


def _init(args: argparse.Namespace) -> int:
    from ...discipline.propose import propose

    path = Path(FILE_NAME)
    text, unchecked = propose(Path.cwd())
    if not args.json:
        say(text.rstrip())
        if unchecked:
            note(f"\n{plural(len(unchecked), 'rule')} could not be turned into a check:")
        for rule in unchecked:
            note(f"  {one_line(rule, 200)}")
    asked = not path.exists() and (args.yes or sys.stdin.isatty())
    if written := asked and confirm(f"Save this as {FILE_NAME}?", args.yes):
        write_atomic(path, text.encode())
    if args.json:
        print_json({"proposal": text, "written": written, "unchecked": unchecked})
    elif written:
        note(f"Saved {FILE_NAME}.")
    else:
        note(f"{FILE_NAME} exists, and was left alone." if path.exists() else "Not saved; --yes saves it.")
    return Exit.OK


def _trust(project: Project, args: argparse.Namespace) -> int:
    commands = project.rules.commands
    if args.trust and commands:
        note(f"{project.file} names these commands:")
        for command in commands:
            note(f"  {command!r}")
    with Store.open() as store:
        if args.distrust:
            trust.distrust(store, project)
        elif commands and confirm("Let `driftscope post-write` run them?", args.yes):
            trust.trust(store, project)
        trusted = trust.is_trusted(store, project)
    if args.json:
        print_json({"rules_file": project.file, "commands": commands, "trusted": trusted})
    else:
        say("Its rules name no command." if not commands else "Trusted." if trusted else "Not trusted.")
    return Exit.OK
