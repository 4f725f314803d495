"""One run of the gate on two builds."""

import dataclasses
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from ...core.control import Control
from ...core.own_spending import Spent, booked
from ...core.redaction import redact
from ...core.settings import Settings
from ...core.store import Store
from ...core.subject import Subject
from ...core.text import digest, plural, short_count
from ...probes.cost import Caps, Stop
from ...probes.estimate import Estimate
from ...probes.matching import named_set
from ...probes.probe import Probe, Sample, lengths
from ...probes.quality import count_ungraded
from ...probes.run import ProbeRun, ProbeSetup
from ...probes.runner import Arm, Runner
from ...probes.screening import candidates_wanted
from ...probes.sets import ProbeSet
from ...probes.settings import FEWEST_PROBES, ProbeSettings
from ...probes.stats.verdict import ZERO_VARIANCE, has_zero_variance
from . import contexts, state
from .builds import Build
from .judging import Cell, Judgement, Margins, is_untestable, judge
from .sampling import BuildRole, decide
from .settings import GateSettings

_USUAL_CALLS = 200  # of one build at one checkpoint
_USUAL_QUICK_CALLS = 22


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    turns: Sequence[int] = contexts.TURNS
    tokens: Sequence[int] = ()  # sizes, in place of turns
    seed: int = 0
    probes: str | None = None
    domain: str | None = None
    saved_reference: Path | None = None
    fresh: bool = False
    quick: bool = False
    caps: Caps


class GateResult(Struct, frozen=True, kw_only=True):
    candidate: str
    reference: str
    domain: str
    margins: Margins
    judgement: Judgement
    notes: list[str]
    spent: Spent
    stopped: Stop | None


class Gate(ExitStack):
    """Making one spends nothing. Use it in `with`, to close its connections."""

    def __init__(
        self, candidate: Build, reference: Build, store: Store, settings: Settings, options: GateOptions
    ) -> None:
        super().__init__()
        self.builds: dict[BuildRole, Build] = {"candidate": candidate, "reference": reference}
        self.store = store
        self.options = options
        self.margins = Margins(settings.table(GateSettings).margin, settings.thresholds.accuracy_margin)
        if options.quick:
            large = settings.thresholds.quick_margin
            self.margins = Margins(large, max(large, self.margins.accuracy), quick=True)
        self.notes: list[str] = []
        self.subjects: dict[tuple[BuildRole, int], Subject] = {}
        probing = settings.table(ProbeSettings)
        probes = options.probes or probing.set
        domain = options.domain or probing.domain
        is_recorded = any(build.conversation for build in self.builds.values())
        if not is_recorded and not probes and not domain:
            domain = "code"
        self.turns = self._open_subjects(None if is_recorded else named_set(probes, domain))
        self.setup = ProbeSetup.of(
            self.subjects["reference", self.turns[-1]],
            store,
            settings,
            probes=probes,
            domain=domain,
            caps=options.caps,
        )
        # Generated work is of the set's domain, whatever its words suggest.
        if self.setup.match.caveat and (is_recorded or self.setup.match.mismatched):
            self.notes.append(self.setup.match.caveat)
        # Release 1 graded users' own sets by other rules, so its samples of those are not reused.
        grading = ["with units"] if self.setup.match.probe_set.fixed else []
        self._reference = digest(self.setup.baseline_key, *self._identity("reference"), *grading)
        self._key = digest(self._reference, *self._identity("candidate"))
        self._state = self._earlier_state()

    def plan(self) -> list[str]:
        """What a usual run would do and cost, for the user to agree to."""
        cells = {cell.turn: cell for cell in self._state.cells} if self._state else {}
        base = self.setup.estimate(0)
        if self.options.quick:
            base = replace(base, clean_calls=min(base.clean_calls, candidates_wanted(self.setup.probing)))
        estimates = [] if self._state else [base]
        for (role, turn), subject in self.subjects.items():
            done: int = getattr(cells[turn], role).asked if cells else 0
            usual = _USUAL_QUICK_CALLS if self.options.quick else _USUAL_CALLS
            calls = max(usual - done, 0 if role == "reference" else usual // 4)
            estimates.append(replace(base, profile=subject.profile(), in_context_calls=calls, clean_calls=0))
        return [
            *(f"{role.capitalize()}: {self._name(role)}" for role in self.builds),
            "Checkpoints: "
            + ", ".join(f"turn {t} (~{short_count(self._size(t))} tokens)" for t in self.turns),
            *self.notes,
            *_cost(estimates),
        ]

    def run(self, control: Control) -> GateResult:
        """Samples both builds until the data decide or the budget ends."""
        run = ProbeRun(self.setup, _asking_once(booked(control, self.store, "gate")))
        sampler = _BuildSampler(self.subjects, run)
        current = self._state or self._new_state(run)
        judgement = self._decide(current, sampler) if current.probes else judge(current.cells, self.margins)
        stopped = run.runner.stopped
        hopeless = stopped.kind == "unusable" if stopped else not current.probes
        if is_untestable(current.cells, self.margins):
            hopeless = True
            self.notes.append(
                "The reference is seldom or never graded right, so a loss of accuracy cannot show."
            )
        if hopeless and judgement.result == "inconclusive":
            judgement = replace(judgement, calls_needed=None)  # More calls would not help.
        if has_zero_variance(lengths(current.cells[0].reference.samples)):
            self.notes.append(ZERO_VARIANCE)
        self.notes += _ungraded(current.cells)
        self.notes += sampler.discards()
        if stopped:
            self.notes.append(f"Stopped early: {redact(stopped.reason)}.")
        return GateResult(
            candidate=self._name("candidate"),
            reference=self._name("reference"),
            domain=self.setup.match.probe_set.domain,
            margins=self.margins,
            judgement=judgement,
            notes=self.notes,
            spent=run.runner.meter.spent,
            stopped=stopped,
        )

    def _open_subjects(self, field: ProbeSet | None) -> list[int]:
        """Opens each build at each checkpoint, and returns the checkpoints' turns.

        The context is generated work in this `field`, or else a build's recording.
        """
        options = self.options
        recorded = next((build for build in reversed(self.builds.values()) if build.conversation), None)
        source = recorded and recorded.path
        shared = recorded and recorded.conversation
        if field:
            shared = contexts.generated(options.turns, options.tokens, options.seed, field)
            self.notes.append(
                f"The context is generated {field.domain} work (seed {options.seed}), not a recording. "
                "A build's `conversation` gives your own."
            )
        assert shared
        turns = (
            contexts.turns_for(shared, options.tokens, source)
            if options.tokens
            else sorted(set(options.turns))
        )
        for role, build in self.builds.items():
            for turn in turns:
                own = (build.conversation, build.path) if build.conversation else (shared, source)
                subject = build.open(contexts.at_turn(own[0], turn, own[1]))
                self.callback(subject.close)
                self.subjects[role, turn] = subject
        return turns

    def _earlier_state(self) -> state.GateState | None:
        path = self.options.saved_reference
        saved = state.read_reference(path) if path else None
        if self.options.fresh:
            return None
        if resumed := state.undecided(self.store, self._key):
            calls = sum(cell.reference.asked + cell.candidate.asked for cell in resumed.cells)
            self.notes.append(f"Resumes an undecided run of {plural(calls, 'call')}; --fresh starts over.")
            return resumed
        if saved and saved.reference == self._reference and [cell.turn for cell in saved.cells] == self.turns:
            self.notes.append(
                f"Reuses the reference saved on {time.strftime('%Y-%m-%d', time.localtime(saved.started))}."
            )
            return saved
        if saved:
            self.notes.append(f"{path} is of another reference, context or probe set, and will be replaced.")
        return None

    def _new_state(self, run: ProbeRun) -> state.GateState:
        """A state with no samples. Its probes are those that are hard for the reference."""
        probes: list[Probe] = []
        if not self.setup.match.mismatched:
            baseline = run.screened() if self.options.quick else run.baseline()
            if baseline.never_right:
                self.notes.append(
                    f"{baseline.warning()} Mend those keys or take the probes out, and run again."
                )
            elif baseline.usable or (self.options.quick and len(baseline.probes) >= FEWEST_PROBES):
                probes = baseline.probes
            else:
                self.notes.append(baseline.shortfall())
        return state.GateState(
            reference=self._reference,
            started=time.time(),
            probes=probes,
            cells=[Cell(turn, self._size(turn)) for turn in self.turns],
        )

    def _decide(self, current: state.GateState, sampler: "_BuildSampler") -> Judgement:
        opened = state.undecided(self.store, self._key)
        run = replace(current, started=opened.started if opened and not self.options.fresh else time.time())
        try:
            judgement = decide(
                run.cells,
                run.probes,
                self.margins,
                sampler.draw,
                lambda: state.keep(self.store, self._key, run),
            )
        finally:
            if self.options.saved_reference:
                state.write_reference(self.options.saved_reference, current)
        if judgement.result != "inconclusive":
            state.forget(self.store, self._key)
        return judgement

    def _identity(self, role: BuildRole) -> list[str]:
        profiles = [self.subjects[role, turn].profile() for turn in self.turns]
        return [f"{p.model}/{p.effort}/{p.fingerprint}/{p.session}" for p in profiles]

    def _name(self, role: BuildRole) -> str:
        build = self.builds[role]
        return f"{build.path.name} ({build.model or build.command[0]})"

    def _size(self, turn: int) -> int:
        return self.subjects["reference", turn].profile().context_tokens or 0


class _BuildSampler:
    """Asks probes of each build at each checkpoint, all from one run's budget."""

    def __init__(self, subjects: Mapping[tuple[BuildRole, int], Subject], run: ProbeRun) -> None:
        self._runners = {
            place: Runner(subject, run.runner.meter, run.setup.probing, run.control)
            for place, subject in subjects.items()
        }
        # A reply with no reasoning means no thinking only from a build that has itself shown some.
        self._showing_thinking: set[BuildRole] = set()

    def draw(self, role: BuildRole, turn: int, probes: Sequence[Probe]) -> tuple[list[Sample], bool]:
        """Returns the usable samples, and False once the run must stop."""
        runner = self._runners[role, turn]
        requests = [(probe, Arm()) for probe in probes]
        results = runner.sample(requests, f"{role} at turn {turn}", role in self._showing_thinking)
        if any(sample and sample.shows_thinking for sample in results):
            self._showing_thinking.add(role)
        kept = [Sample(probe=s.probe, tokens=s.tokens, correct=s.correct) for s in results if s]
        return kept, not runner.stopped

    def discards(self) -> list[str]:
        return [
            f"{role.capitalize()}, turn {turn}: {note}"
            for (role, turn), runner in self._runners.items()
            for note in runner.discards()
        ]


def _ungraded(cells: Sequence[Cell]) -> Iterator[str]:
    for role in get_args(BuildRole):
        samples = [sample for cell in cells for sample in getattr(cell, role).samples]
        if count := count_ungraded(samples):
            yield f"{role.capitalize()}: {count} of {len(samples)} answers could not be graded."


def _asking_once(control: Control) -> Control:
    """Every checkpoint would ask the same about the prompt cache, so the first answer stands for all."""
    answers: list[bool] = []

    def ask(question: str) -> bool:
        if not answers:
            answers.append(control.ask(question))
        return answers[0]

    return dataclasses.replace(control, ask=ask)


def _cost(estimates: Sequence[Estimate]) -> list[str]:
    calls = sum(each.calls for each in estimates)
    minutes = plural(math.ceil(sum(each.minutes for each in estimates if each.calls)), "minute")
    read = short_count(sum(each.input_tokens for each in estimates))
    written = short_count(sum(each.calls * each.output_tokens for each in estimates))
    prices = [[each.dollars(cached) for each in estimates] for cached in (True, False)]
    cached, uncached = (None if None in own else sum(filter(None, own)) for own in prices)
    dearest = max(estimates, key=lambda each: each.worst_dollars() or 0)
    return [
        f"To show that two builds are alike takes about {calls:,} calls in ~{minutes}: "
        f"~{read} tokens in, ~{written} out",
        *dearest.cost_lines(cached, uncached),
    ]
