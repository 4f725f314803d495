"""A baseline: frozen hard probes, and how long a model thinks about them in a clean context."""

import random
import time
from collections.abc import Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from ..core.depth import own_phrases
from ..core.document_kinds import REPLACED, Kind
from ..core.settings import Thresholds
from ..core.store import Store
from ..core.subject import Profile
from ..core.text import digest, one_line, plural
from .probe import INSTRUCTION, Probe, Sample
from .sets import ProbeSet
from .settings import FEWEST_PROBES, ProbeSettings

_MOST_A_PROBE = 20
NEVER_RIGHT = "never answered rightly"


class Candidate(Struct, omit_defaults=True):
    """A candidate, and the samples that it is chosen or rejected on. They never join the baseline."""

    probe: Probe
    samples: list[Sample] = []
    unusable: int = 0
    rejected: str = ""


class Baseline(Struct, kw_only=True):
    key: str
    model: str | None
    effort: str | None
    domain: str
    set_name: str
    seed: int
    created: float
    difficulty: int | None
    trials: list[Candidate] = []
    probes: list[Probe] = []
    samples: list[Sample] = []  # clean, and drawn after the probes were chosen
    floor: list[Sample] = []  # after scripted replies, as release 1 took them; they are no longer used
    short: list[Sample] = []  # in a short context
    complete: bool = False
    set_path: str = ""  # of a user's set
    phrases: str = ""  # the user's own, by which its depth was counted; see depth.own_phrases

    @property
    def usable(self) -> bool:
        return self.complete and len(self.probes) >= FEWEST_PROBES

    @property
    def self_checks_verified(self) -> bool:
        return any(sample.depth is not None for sample in self.samples)

    @property
    def shows_thinking(self) -> bool:
        return any(sample.shows_thinking for sample in self.samples)

    @property
    def never_right(self) -> list[Candidate]:
        return [trial for trial in self.trials if trial.rejected == NEVER_RIGHT]

    def why_unverified(self) -> str:
        """Why it is not known whether its probes draw self-checks. Empty if it is."""
        if self.self_checks_verified or not self.samples:
            return ""
        if not self.shows_thinking:
            return "The thinking is hidden or summarised, so self-checks are unverified."
        if self.phrases != own_phrases():
            return "The phrases have changed, so self-checks are unverified until `baseline --fresh`."
        return "Its language has no phrases, so depth is unknown and self-checks are unverified."

    def warning(self) -> str:
        """About probes whose key may be at fault. Empty if there are none."""
        if not self.never_right:
            return ""
        names = one_line(", ".join(trial.probe.id for trial in self.never_right), 120)
        return (
            f"Never answered rightly, and so left out: {names}. `baseline` shows the answers beside the key."
        )

    def of(self, probe: Probe) -> list[Sample]:
        return [sample for sample in self.samples if sample.probe == probe.id]

    def shortfall(self) -> str:
        """Why it is not usable."""
        if not self.complete:
            return "The baseline is unfinished. What was measured is kept, and the next run resumes it."
        reasons = [trial.rejected for trial in self.trials if trial.rejected]
        counts = "; ".join(f"{reasons.count(why)} {why}" for why in dict.fromkeys(reasons))
        return (
            f"Of the set {self.set_name}, {plural(len(self.probes), 'probe')} proved hard for this model, "
            f"and a verdict needs {FEWEST_PROBES}."
            + (f" Rejected: {counts}." if counts else "")
            + (" `baseline` shows the answers beside the keys." if self.never_right else "")
        )


BASELINES = Kind("baseline", Baseline, REPLACED)


def baseline_key(
    profile: Profile, probe_set: ProbeSet, settings: ProbeSettings, thresholds: Thresholds
) -> str:
    parts = (profile.model, profile.provider, profile.effort, profile.fingerprint, probe_set.fingerprint)
    choices = (settings.count, settings.difficulty, settings.seed, thresholds.hard_tokens, INSTRUCTION)
    return digest(*map(str, parts + choices))


def new_baseline(key: str, profile: Profile, probe_set: ProbeSet, settings: ProbeSettings) -> Baseline:
    return Baseline(
        key=key,
        model=profile.model,
        effort=profile.effort,
        domain=probe_set.domain,
        set_name=probe_set.name,
        seed=random.SystemRandom().randrange(10**6) if settings.seed is None else settings.seed,
        created=time.time(),
        difficulty=None if probe_set.fixed else settings.difficulty,
        set_path=probe_set.address if probe_set.path else "",
        phrases=own_phrases(),
    )


def comparable(baseline: Baseline) -> Baseline:
    """Without what was counted by other rules than today's: it would differ though the model did not."""
    other_phrases = baseline.phrases != own_phrases()
    # Release 1 kept no answers, and misgraded those with units or dates, which only users' sets have.
    is_own_set = baseline.difficulty is None

    def today(sample: Sample) -> Sample:
        depth = None if other_phrases else sample.depth
        return replace(
            sample, depth=depth, correct=None if is_own_set and sample.answer is None else sample.correct
        )

    return replace(baseline, samples=[today(sample) for sample in baseline.samples])


def stored_baselines(store: Store) -> list[Baseline]:
    """Newest first."""
    return sorted(store.documents.list(BASELINES).values(), key=lambda each: -each.created)


def shared_baseline(
    store: Store, profile: Profile, probe_set: ProbeSet, settings: ProbeSettings, hard_tokens: int
) -> Baseline | None:
    """The fullest that the same model has made elsewhere, as in another project or with another prompt.

    It holds here only if clean controls agree with it.
    """

    def fits(baseline: Baseline) -> bool:
        same_model = (baseline.model, baseline.effort) == (profile.model, profile.effort)
        if not (baseline.usable and same_model and baseline.domain == probe_set.domain):
            return False
        if probe_set.fixed:
            same_probes = all(probe in probe_set.fixed for probe in baseline.probes)
        else:
            same_probes = baseline.difficulty is not None and settings.seed in (None, baseline.seed)
        are_hard = not any(why_easy(baseline.of(probe), hard_tokens) for probe in baseline.probes)
        return same_probes and are_hard and len(baseline.probes) <= settings.count

    fitting = filter(fits, stored_baselines(store)) if profile.model else ()
    return max(fitting, key=lambda baseline: len(baseline.samples), default=None)


def split_off(store: Store, shared: Baseline, key: str, samples: Sequence[Sample]) -> None:
    """Starts a baseline of its own, with the same probes, for a set-up whose controls did not agree."""
    trials = [Candidate(probe) for probe in shared.probes]
    own = replace(shared, key=key, created=time.time(), trials=trials, samples=list(samples), short=[])
    own.complete = False
    store.documents.put(BASELINES, key, own)


def extend(store: Store, baseline: Baseline, clean: Sequence[Sample], short: Sequence[Sample] = ()) -> None:
    """Adds a run's samples to the stored baseline, unless that has been replaced meanwhile."""
    room = _MOST_A_PROBE * len(baseline.probes)
    with store.transaction():
        stored = store.documents.get(BASELINES, baseline.key)
        if stored and stored.created == baseline.created:
            stored.samples = [*stored.samples, *clean][: max(room, len(stored.samples))]
            baseline.samples = comparable(stored).samples
            baseline.short = stored.short = [*stored.short, *short][:room]
            store.documents.put(BASELINES, baseline.key, stored)


def why_easy(samples: Sequence[Sample], hard_tokens: int) -> str:
    """Empty if these clean samples show a hard probe."""
    if not samples:
        return "gave no usable reply"
    if median(sample.tokens for sample in samples) < hard_tokens:
        return f"took under {hard_tokens} reasoning tokens"
    readable = [sample.depth for sample in samples if sample.depth is not None]
    return "provoked no self-check" if readable and not any(d.self_checks for d in readable) else ""
