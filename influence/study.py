"""One examination of one conclusion: its plan, and the receipts that come of it."""

from ..conversation.chain import sha256
from ..core.control import Control
from ..core.redaction import excerpt
from ..core.settings import Settings, load_settings
from ..core.subject import Subject
from ..core.text import estimate_tokens, plural
from ..probes.cost import Caps, Meter, Spent, raise_if_down
from ..probes.estimate import Estimate
from ..probes.runner import Runner
from ..probes.settings import ProbeSettings
from .attention import attention_of
from .case import Case, manifest_of
from .counterfactuals import LOOKS, Experiment, looks, signature_of
from .guard import InfluencePolicy, ReasoningInfluenceGuard, ReasoningTrace
from .receipts import CounterfactualReceipt, Receipts
from .sealing import sealed
from .variant_rules import reminded, variants_of

DEFAULT_VARIANTS = 8
DEFAULT_TOLERANCE = 0.02


class Study:
    """Making one spends nothing. With `variants=0` running it needs no model either.

    `turn` picks the conclusion, by default the last. `unanswered` picks the one that the model would give
    next. `samples` is the most replays of one variant; numbers within `tolerance` are one conclusion.
    `follow_up` adds a variant that puts the features passed over to the model. Without `settings`,
    config.toml is read.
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
        self._attention = attention_of(self.case)
        possible = variants_of(self.case) if variants else []
        self.variants = possible[:variants]
        self._untested = possible[variants:]
        if follow_up and (variant := reminded(self.case, self._attention.passed_over)):
            self.variants.append(variant)
        if self.variants:
            subject.require("edit")

    def plan(self) -> tuple[str, ...]:
        case = self.case
        arms = len(self.variants) + 1
        about = (
            f'Conclusion of turn {case.turn}: "{excerpt(case.said, 100)}"'
            if case.reply
            else "The reply to come"
        )
        if not self.variants:
            return (about, "No variant is replayed, so nothing is spent.")
        estimate = Estimate(
            profile=self._profile,
            settings=self._probing,
            caps=self._caps,
            in_context_calls=arms * looks(self._samples)[0],
            clean_calls=0,
            output_tokens=estimate_tokens(case.reasoning + case.said) + 300,
            uncached_calls=arms,
        )
        return (
            about,
            f"Replays it unchanged and in {plural(arms - 1, 'variant')}:",
            *(f"  {variant.change}: {variant.description}" for variant in self.variants),
            *estimate.lines(),
            f"A noisy model takes up to {arms * self._samples} calls, and free text adds those of a judge.",
        )

    def run(self, oversight: Control | None = None) -> Receipts:
        """Signed receipts. Raises Unavailable if variants were to be replayed and no reply came at all."""
        case = self.case
        attention = self._attention
        manifest = manifest_of(case.inputs)
        counterfactuals = self._counterfactuals(oversight or Control())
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

    def _counterfactuals(self, control: Control) -> CounterfactualReceipt:
        if not self.variants:
            return CounterfactualReceipt()
        runner = Runner(self.subject, Meter(self._caps), self._probing, control)
        self.spent = runner.meter.spent
        receipt = Experiment(self.case, self.variants, runner, self._tolerance).run(
            self._samples, self._untested
        )
        raise_if_down(runner.stopped, measured=bool(receipt.control))
        return receipt
