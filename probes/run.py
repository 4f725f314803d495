"""What probing a Subject needs: a ProbeSetup to plan with, and a ProbeRun to spend with."""

import fcntl
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from ..core.control import Control
from ..core.depth import own_phrases
from ..core.errors import Unavailable
from ..core.paths import runtime_dir
from ..core.records import Event
from ..core.session import Session
from ..core.settings import Settings, Thresholds
from ..core.store import Store
from ..core.subject import Profile, Subject
from .baseline import BASELINES, Baseline, baseline_key, comparable, new_baseline, shared_baseline
from .chosen_sets import chosen_for
from .compare import Comparison, Sampler, Until
from .cost import TYPICAL_OUTPUT, Caps, Meter
from .estimate import Estimate
from .matching import Match, match_remembered, match_set
from .runner import Arm, Runner
from .screening import BaselineMaker, candidates_wanted
from .settings import ProbeSettings

_RETRY_UNUSABLE_AFTER = 24 * 3600
_ANSWER_TOKENS = 200


@dataclass(frozen=True, kw_only=True)
class ProbeSetup:
    """A Subject with its probe set and caps. It gives estimates, and spends nothing."""

    subject: Subject
    profile: Profile
    store: Store
    session: Session
    settings: Settings
    match: Match
    caps: Caps

    @classmethod
    def of(
        cls,
        subject: Subject,
        store: Store,
        settings: Settings,
        session: Session | None = None,
        probes: str | Path | None = None,
        domain: str | None = None,
        caps: Caps | None = None,
    ) -> "ProbeSetup":
        """`probes` is a set's file or name, and `domain` the session's. Both override the set that
        was chosen for the session's project, which overrides the settings.

        Raises Unavailable if the Subject cannot be asked.
        """
        probing = settings.table(ProbeSettings)
        remembered = chosen_for(store, session) if session and not probes and not domain else None
        if remembered:
            match = match_remembered(subject, remembered)
        else:
            match = match_set(subject, probes or probing.set, domain or probing.domain)
        subject.require("ask")
        profile = subject.profile()
        return cls(
            subject=subject,
            profile=profile,
            store=store,
            session=session or Session(profile.session, ()),
            settings=settings,
            match=match,
            caps=caps or probing.caps,
        )

    @property
    def probing(self) -> ProbeSettings:
        return self.settings.table(ProbeSettings)

    @property
    def thresholds(self) -> Thresholds:
        return self.settings.thresholds

    @property
    def baseline_key(self) -> str:
        return baseline_key(self.profile, self.match.probe_set, self.probing, self.thresholds)

    def cached_baseline(self) -> Baseline | None:
        """Its own, finished or not, or else a shared one.

        An unusable one is forgotten after a day, or when the phrases change.
        """
        stored = self.store.documents.get(BASELINES, self.baseline_key) or shared_baseline(
            self.store, self.profile, self.match.probe_set, self.probing, self.thresholds.hard_tokens
        )
        if stored is None:
            return None
        is_stale = time.time() - stored.created >= _RETRY_UNUSABLE_AFTER
        if not stored.usable and (stored.phrases != own_phrases() or (stored.complete and is_stale)):
            return None
        return comparable(stored)

    def record(self, events: Sequence[Event]) -> None:
        self.store.add_about(self.session.info, events)

    def describe(self) -> tuple[str, ...]:
        """Lines for a plan: which probes are used, and whether their baseline has to be made."""
        cached = self.cached_baseline()
        if cached is None:
            state = "made first"
        elif cached.key != self.baseline_key:
            state = "shared with this model's other sessions, if a few controls agree"
        elif cached.complete:
            state = "cached"
        else:
            state = "resumed first"
        line = f"Probes: {self.match.probe_set.name} ({self.match.basis}); the baseline is {state}."
        return (line, self.match.caveat) if self.match.caveat else (line,)

    def estimate(
        self,
        in_context_calls: int,
        clean_calls: int = 0,
        uncached_calls: int = 1,
        fresh: bool = False,
        output_tokens: int | None = None,
    ) -> Estimate:
        """The cost of these calls, and of what the baseline still lacks: all of it, if `fresh`.

        Calls whose `output_tokens` are given are no probes, and need no baseline.
        """
        cached = None if fresh else self.cached_baseline()
        clean_calls += 0 if output_tokens else self._baseline_calls(cached)
        usual = TYPICAL_OUTPUT
        if cached and cached.samples:
            usual = round(median(sample.tokens for sample in cached.samples)) + _ANSWER_TOKENS
        timed = [sample.seconds for sample in cached.samples if sample.seconds] if cached else []
        return Estimate(
            profile=self.profile,
            settings=self.probing,
            seconds_a_call=median(timed) if timed else None,
            caps=self.caps,
            in_context_calls=in_context_calls,
            clean_calls=clean_calls,
            output_tokens=output_tokens or usual,
            uncached_calls=uncached_calls,
        )

    def _baseline_calls(self, cached: Baseline | None) -> int:
        probing = self.probing
        if cached and cached.complete:
            return 0
        if cached and cached.probes:
            return max(len(cached.probes) * probing.clean_samples - len(cached.samples), 0)
        candidates = candidates_wanted(probing)
        if fixed := self.match.probe_set.fixed:
            candidates = min(candidates, len(fixed))
        # A candidate that is plainly hard is screened by one sample.
        return candidates + min(candidates, probing.count) * probing.clean_samples


class ProbeRun:
    """Spends calls on a ProbeSetup. Give it a `meter` to draw on a budget that others share."""

    def __init__(self, setup: ProbeSetup, control: Control, meter: Meter | None = None) -> None:
        self.setup = setup
        self.control = control
        self.runner = Runner(setup.subject, meter or Meter(setup.caps), setup.probing, control)
        self.started = time.time()
        self._baseline: Baseline | None = None

    def continued_on(self, subject: Subject, session: Session) -> "ProbeRun":
        """A run on the session as it is after a change, with the same probe set, budget and Control."""
        subject.require("ask")
        setup = replace(self.setup, subject=subject, profile=subject.profile(), session=session)
        return ProbeRun(setup, self.control, self.runner.meter)

    def baseline(self, fresh: bool = False) -> Baseline:
        """The cached baseline, finished or made first if need be. Check that it is `usable`."""
        if self._baseline is None or fresh:
            with self._baseline_lock():
                self._baseline = self._finished(None if fresh else self.setup.cached_baseline())
        return self._baseline

    def screened(self) -> Baseline:
        """A baseline whose probes are chosen, for a caller that needs none of its samples."""
        with self._baseline_lock():
            return self._finished(self.setup.cached_baseline(), only_probes=True)

    def sampler(self) -> Sampler:
        """Asks the baseline's probes. Raises Unavailable if no usable baseline can be had."""
        baseline = self.baseline()
        if not baseline.usable:
            raise Unavailable(" ".join([baseline.shortfall(), *self.runner.notes()]))
        return Sampler(self.runner, baseline.probes, self.setup.thresholds, baseline.shows_thinking)

    def compare(
        self, arms: Mapping[str, Arm], stage: str, until: Until | None = None, max_rounds: int = 4
    ) -> Comparison:
        """See `Sampler.compare`."""
        return self.sampler().compare(arms, stage, until, max_rounds)

    def _finished(self, cached: Baseline | None, only_probes: bool = False) -> Baseline:
        setup = self.setup
        probe_set = setup.match.probe_set
        baseline = cached or new_baseline(setup.baseline_key, setup.profile, probe_set, setup.probing)

        def save() -> None:
            if any(trial.samples for trial in baseline.trials):
                setup.store.documents.put(BASELINES, baseline.key, baseline)

        if not baseline.complete and not self.runner.stopped:
            maker = BaselineMaker(self.runner, probe_set, setup.thresholds.hard_tokens, baseline, save)
            maker.make(only_probes)
        return baseline

    @contextmanager
    def _baseline_lock(self) -> Generator[None]:
        """Makes two runs that lack the same baseline pay for it once."""
        with (runtime_dir() / f"baseline-{self.setup.baseline_key}.lock").open("w") as lock:
            while not self.runner.stopped:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    self.control.progress("waiting for another run to finish the baseline")
                    self.control.cancel.wait(0.2)
            yield
