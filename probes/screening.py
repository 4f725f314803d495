"""Makes a baseline: screen candidates, raise the difficulty, choose, then sample afresh."""

from collections import Counter
from collections.abc import Callable
from statistics import median

from ..core.subject import CLEAN
from .baseline import NEVER_RIGHT, Baseline, Candidate, why_easy
from .probe import Probe, Sample
from .runner import Arm, Runner
from .sets import ProbeSet
from .settings import FEWEST_PROBES, HARDEST, ProbeSettings

CLEAN_ARM = Arm(view=CLEAN)
# Each as a multiple of the length from which a probe is hard.
_CLEAR_MARGIN = 1.5
_PLAINLY_HARD = 2.5
_NEEDLESSLY_LONG = 8
# Before a key is doubted. A model that is right half the time fails them all once in 64 probes.
_TRIES_AT_A_KEY = 6


def candidates_wanted(settings: ProbeSettings) -> int:
    return settings.count + settings.count // 4


class BaselineMaker:
    """All its state is in the Baseline, which is saved after each reply, so any run can resume it."""

    def __init__(
        self,
        runner: Runner,
        probe_set: ProbeSet,
        hard_tokens: int,
        baseline: Baseline,
        save: Callable[[], None],
    ) -> None:
        self.runner = runner
        self.probe_set = probe_set
        self.hard_tokens = hard_tokens
        self.baseline = baseline
        self.save = save
        self.settings = runner.settings

    def make(self, only_probes: bool = False) -> None:
        baseline = self.baseline
        while not baseline.complete:
            if len(baseline.probes) < FEWEST_PROBES:
                self._screen()
                if self.runner.stopped:
                    break
                self._choose()
            if len(baseline.probes) < FEWEST_PROBES:
                baseline.complete = True
            elif only_probes:
                break
            elif self._sample_afresh():
                self._drop_easy()
                baseline.complete = len(baseline.probes) >= FEWEST_PROBES
            else:
                break
        self.save()

    def _screen(self) -> None:
        while not self.runner.stopped:
            self._finish_trials()
            if self.runner.stopped:
                return
            has_enough = len(self._hard()) >= self.settings.count
            fresh = self._easier_candidates() if has_enough else self._next_candidates()
            if not fresh:
                return
            self.baseline.trials += [Candidate(probe) for probe in fresh]

    def _finish_trials(self) -> None:
        while not self.runner.stopped and (open := [t for t in self.baseline.trials if self._is_open(t)]):
            self._try(open)
        for trial in self.baseline.trials:
            if not trial.rejected and not self._is_open(trial):
                trial.rejected = (
                    NEVER_RIGHT if self._is_doubted(trial) else why_easy(trial.samples, self.hard_tokens)
                )

    def _try(self, trials: list[Candidate]) -> None:
        by_id = {trial.probe.id: trial for trial in trials}

        def keep(sample: Sample) -> None:
            by_id[sample.probe].samples.append(sample)
            self.save()

        stage = "choosing probes"
        if self.baseline.difficulty:
            stage += f" at difficulty {self.baseline.difficulty}"
        results = self.runner.sample([(trial.probe, CLEAN_ARM) for trial in trials], stage, on_sample=keep)
        if not self.runner.stopped:
            for trial, result in zip(trials, results, strict=True):
                trial.unusable += result is None

    def _is_open(self, trial: Candidate) -> bool:
        plainly_easy = any(sample.tokens < self.hard_tokens / 3 for sample in trial.samples)
        plainly_hard = not why_easy(trial.samples, round(_PLAINLY_HARD * self.hard_tokens))
        enough = len(trial.samples) >= self.settings.screen_samples or trial.unusable >= 2
        if self._is_doubted(trial) and not trial.rejected:
            return len(trial.samples) + trial.unusable < _TRIES_AT_A_KEY
        return not (trial.rejected or plainly_easy or plainly_hard or enough)

    def _is_doubted(self, trial: Candidate) -> bool:
        """A hard probe of the user's with no right answer yet. A generated one's key is known to be right."""
        is_hard = not why_easy(trial.samples, self.hard_tokens)
        return bool(self.probe_set.fixed) and is_hard and not any(sample.correct for sample in trial.samples)

    def _hard(self) -> list[Candidate]:
        return [trial for trial in self.baseline.trials if not trial.rejected]

    def _easier_candidates(self) -> list[Probe]:
        """Thinking is half of what a probe costs, so a level is tried below one that is needlessly long."""
        baseline = self.baseline
        level = baseline.difficulty
        tried = {trial.probe.difficulty for trial in baseline.trials}
        if level is None or level == 1 or level - 1 in tried:
            return []
        own = [trial for trial in self._hard() if trial.probe.difficulty == level and trial.samples]
        if not own or median(map(_length, own)) < _NEEDLESSLY_LONG * self.hard_tokens:
            return []
        baseline.difficulty = level - 1
        return self.probe_set.probes(level - 1, baseline.seed)[: self.settings.count]

    def _next_candidates(self) -> list[Probe]:
        baseline = self.baseline
        wanted = candidates_wanted(self.settings) - len(self._hard())
        if baseline.difficulty is None:
            tried = {trial.probe.id for trial in baseline.trials}
            return [probe for probe in self.probe_set.fixed if probe.id not in tried][:wanted]
        if baseline.trials:
            hardest = max(trial.probe.difficulty or 0 for trial in baseline.trials)
            if hardest >= HARDEST:
                return []
            baseline.difficulty = hardest + 1
        seeds = range(baseline.seed, baseline.seed + wanted)
        pool = [probe for seed in seeds for probe in self.probe_set.probes(baseline.difficulty, seed)]
        # Each kind of problem comes up once before any comes up again, and those not yet covered go first.
        used = Counter(_kind(trial.probe) for trial in self._hard())
        ranks: list[int] = []
        for probe in pool:
            ranks.append(used[_kind(probe)])
            used[_kind(probe)] += 1
        return [pool[n] for n in sorted(range(len(pool)), key=ranks.__getitem__)[:wanted]]

    def _choose(self) -> None:
        def merit(trial: Candidate) -> tuple[bool, bool, float]:
            """The shortest that are clearly hard. Their noise is no greater than that of long ones."""
            length = _length(trial) if trial.samples else 0
            is_clear = length >= _CLEAR_MARGIN * self.hard_tokens
            return trial.probe in self.baseline.probes, is_clear, -length if is_clear else length

        best = sorted(self._hard(), key=merit, reverse=True)[: self.settings.count]
        self.baseline.probes = [trial.probe for trial in self._hard() if trial in best]
        self.save()

    def _sample_afresh(self) -> bool:
        """False if the run stopped first. A probe gets two extra tries for replies that are unusable."""
        baseline = self.baseline
        wanted = self.settings.clean_samples

        def keep(sample: Sample) -> None:
            baseline.samples.append(sample)
            self.save()

        for _ in range(3):
            missing = [p for n in range(wanted) for p in baseline.probes if len(baseline.of(p)) <= n]
            results = self.runner.sample(
                [(probe, CLEAN_ARM) for probe in missing], "baseline", on_sample=keep
            )
            if None not in results:
                return True
        return not self.runner.stopped

    def _drop_easy(self) -> None:
        baseline = self.baseline
        for trial in baseline.trials:
            if trial.probe in baseline.probes and (
                why := why_easy(baseline.of(trial.probe), self.hard_tokens)
            ):
                trial.rejected = why
                baseline.probes.remove(trial.probe)
                baseline.samples = [sample for sample in baseline.samples if sample.probe != trial.probe.id]


def _length(trial: Candidate) -> float:
    return median(sample.tokens for sample in trial.samples)


def _kind(probe: Probe) -> str:
    return probe.id.rsplit(".", 2)[0]
