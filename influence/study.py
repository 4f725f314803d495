"""One examination of one conclusion: its plan, and the receipts that come of it."""

from collections.abc import Iterator, Sequence

from ..conversation.chain import sha256
from ..core.control import Control
from ..core.own_spending import Spent
from ..core.redaction import excerpt
from ..core.settings import Settings, load_settings
from ..core.subject import Subject
from ..core.text import estimate_tokens, plural
from ..probes.cost import Caps, Meter, raise_if_down
from ..probes.estimate import Estimate
from ..probes.runner import Runner
from ..probes.settings import ProbeSettings
from .anchors import anchor_drafts
from .attention import Attention
from .case import Case, manifest_of
from .conclusions import Conclusion
from .counterfactuals import LOOKS, Experiment, logged_conclusion, looks, signature_of
from .coverage import Coverage, in_turns
from .framing import framing_drafts
from .guard import InfluencePolicy, ReasoningInfluenceGuard, ReasoningTrace
from .order import order_drafts
from .own_variants import check_facts, own_variants
from .receipts import CounterfactualReceipt, Receipts
from .sealing import sealed
from .variant import MODES, Draft

DEFAULT_VARIANTS = 8
DEFAULT_TOLERANCE = 0.02
_USUAL_ANCHORS = 3


class Study:
    """Making one spends nothing. With `variants=0` running it needs no model either.

    `turn` picks the conclusion, by default the last. `unanswered` picks the one that the model would give
    next. `samples` is the most replays of one variant; numbers within `tolerance` are one conclusion.
    `anchors` are values or phrases that should not sway the answer, and `facts` those that it needs. `vary`
    holds variants of the caller's own, as (mode, old text, new text). `follow_up` is accepted for programs
    that pass it; that variant is always made. Without `settings`, config.toml is read.
    """

    def __init__(
        self,
        subject: Subject,
        *,
        turn: int | None = None,
        unanswered: bool = False,
        policy: InfluencePolicy | None = None,
        variants: int = DEFAULT_VARIANTS,
        samples: int = LOOKS[-1],
        tolerance: float = DEFAULT_TOLERANCE,
        follow_up: bool = False,
        caps: Caps | None = None,
        settings: Settings | None = None,
        anchors: Sequence[str] = (),
        facts: Sequence[str] = (),
        vary: Sequence[tuple[str, str, str]] = (),
    ) -> None:
        subject.require("blocks")
        self.subject = subject
        self.policy = policy or InfluencePolicy()
        self.case = Case.find(subject.blocks(), turn, unanswered)
        self.spent = Spent()
        self._profile = subject.profile()
        self._samples = samples
        self._tolerance = tolerance
        self._probing = (settings or load_settings()).table(ProbeSettings)
        self._caps = caps or self._probing.caps
        self._most = variants
        self._facts = check_facts(self.case, facts)
        self._own = own_variants(self.case, anchors, vary)
        self._attention = Attention(self.case)
        self._planned = self._drafts(logged_conclusion(self.case)) if variants else []
        self.variants = self._planned[:variants]
        if self.variants:
            subject.require("edit")

    def plan(self) -> tuple[str, ...]:
        case = self.case
        about = "The reply to come"
        if case.reply:
            about = f'Conclusion of turn {case.turn}: "{excerpt(case.said, 100)}"'
        if not self.variants:
            return (about, "No variant is replayed, so nothing is spent.")
        # What a reply to come may be anchored on is known only once it has come.
        count = len(self.variants) if case.reply else min(len(self.variants) + _USUAL_ANCHORS, self._most)
        arms = count + 1
        estimate = Estimate(
            profile=self._profile,
            settings=self._probing,
            caps=self._caps,
            in_context_calls=arms * looks(self._samples)[0],
            clean_calls=sum(draft.calls for draft in self.variants),
            output_tokens=estimate_tokens(case.reasoning + case.said) + 300,
            uncached_calls=arms,
        )
        return (
            about,
            f"Replays it unchanged and in up to {plural(count, 'variant')}:",
            *(f"  {draft.change}: {draft.description}" for draft in self.variants),
            *(
                []
                if case.reply
                else ["  de-anchored: without each value that the reply turns out to be near"]
            ),
            *estimate.lines(),
            f"A noisy model takes up to {arms * self._samples} replays. Free text, and a variant that moves "
            "the conclusion, add short calls in a clean context.",
        )

    def run(self, oversight: Control | None = None) -> Receipts:
        """Signed receipts. Raises Unavailable if variants were to be replayed and no reply came at all."""
        case = self.case
        manifest = manifest_of(case.inputs)
        counterfactuals = self._counterfactuals(oversight or Control())
        attention = self._attention.receipt()
        trace = ReasoningTrace(
            trace_id=f"{self._profile.session}/{len(case.inputs)}",
            received_inputs=[(entry.input_class, entry.link) for entry in manifest.inputs],
            conclusion_hash=sha256(case.said),
            counterfactual_tests_run=0 if counterfactuals.stable is None else len(counterfactuals.trials),
            counterfactual_conclusions_stable=counterfactuals.stable,
            attended_features=[feature.text for feature in attention.attended],
            under_attended_features=[feature.text for feature in attention.passed_over],
        )
        ruling = ReasoningInfluenceGuard.evaluate_trace(trace, self.policy)
        return sealed(
            Receipts(
                verdict=ruling.verdict,
                directive=ruling.directive,
                digest=ruling.manifest_digest,
                trace_id=trace.trace_id,
                session=self._profile.session,
                turn=case.turn,
                model=self._profile.model,
                policy=self.policy,
                conclusion_hash=trace.conclusion_hash,
                manifest=manifest,
                channel_signature=signature_of(case, counterfactuals.trials),
                counterfactuals=counterfactuals,
                attention=attention,
            )
        )

    def _drafts(self, conclusion: Conclusion | None) -> list[Draft]:
        """A variant of the caller's own stands in for those that the model would write for its mode."""
        supplied = {MODES[variant.change] for variant in self._own}
        made = (d for d in self._made_drafts(conclusion) if not (d.calls and MODES[d.change] in supplied))
        return [*map(Draft.of, self._own), *in_turns(made)]

    def _made_drafts(self, conclusion: Conclusion | None) -> Iterator[Draft]:
        if not self.case.inputs:
            return
        if conclusion:
            yield from anchor_drafts(self.case, conclusion, self._facts, self._profile.tool_domain is None)
        yield from order_drafts(self.case, conclusion)
        yield from framing_drafts(self.case, conclusion)
        yield from self._attention.drafts()

    def _counterfactuals(self, control: Control) -> CounterfactualReceipt:
        if not self.variants:
            return CounterfactualReceipt()
        runner = Runner(self.subject, Meter(self._caps), self._probing, control)
        self.spent = runner.meter.spent
        experiment = Experiment(self.case, runner, self._tolerance, self._samples)
        experiment.replay_unchanged()
        raise_if_down(runner.stopped, measured=bool(experiment.control()))
        if not experiment.control():
            return CounterfactualReceipt(notes=experiment.notes(), reproduced=False)
        drafts = self._planned if self.case.reply else self._drafts(experiment.conclusion)
        coverage = Coverage.of(drafts, self._most, experiment.reader)
        experiment.replay_varied(coverage.variants)
        return self._receipt(experiment, coverage)

    def _receipt(self, experiment: Experiment, coverage: Coverage) -> CounterfactualReceipt:
        trials = experiment.trials()
        modes = coverage.results(trials)
        statuses = {result.status for result in modes}
        reached, replays = experiment.reached
        reproduced = reached * 2 > replays
        stable = None
        if "moved" in statuses:
            stable = False
        elif reproduced and "held" in statuses and "untested" not in statuses:
            stable = True
        notes = experiment.notes()
        if not reproduced and experiment.conclusion:
            shown = experiment.conclusion.shown
            notes.append(f'Only {reached} of {replays} unchanged replays reached the conclusion, "{shown}".')
        if self._facts:
            notes.append(
                f"Taken as facts on the user's word, and not tested: {excerpt('; '.join(self._facts), 300)}."
            )
        if coverage.left_out:
            notes.append(
                f"Up to {plural(coverage.left_out, 'more variant')} could be tried with a higher --variants."
            )
        return CounterfactualReceipt(
            stable=stable,
            control=experiment.control(),
            trials=trials,
            compared_by=experiment.compared_by,
            notes=notes,
            reproduced=reproduced,
            modes=modes,
        )
