"""The four receipts as they are stored and printed. docs/influence.schema.json is made from these.

A field that release 1 did not have is UNSET by default, so that its receipts are still what was signed.
"""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field

from ..core.records import Visibility
from ..core.sources import Source
from .guard import Directive, InfluencePolicy, InfluenceVerdict

# `history` is the agent's own earlier words and notes, which can anchor it as well as anyone's.
InputClass = Literal["prompt", "retrieval", "tool_output", "peer", "history"]
Channel = Literal["attention", "anchoring", "framing"]
VariantKind = Literal["de-anchored", "reordered", "reframed", "de-duplicated", "reminded"]
VariantVerdict = Literal["held", "moved", "undecided", "needed", "rests on"]
Mode = Literal["order", "framing", "anchoring", "attention"]


class Input(Struct, frozen=True, kw_only=True):
    """One input of the call. `link` chains it to all before it."""

    position: int
    input_class: InputClass = field(name="class")
    source: Source
    role: str
    kind: str
    message_index: int
    characters: int
    tokens: int
    time: float | None
    sha256: str
    link: str


class ManifestReceipt(Struct, frozen=True, tag_field="receipt", tag="reasoning-input-manifest-receipt"):
    """Exactly which inputs the call received, in order. `head` is the last link."""

    inputs: list[Input]
    head: str


class Sensitivity(Struct, frozen=True, kw_only=True):
    """The largest change in agreement that a variant caused, from 0 to 1; null if untested."""

    input_class: InputClass = field(name="class")
    channel: Channel
    status: VariantVerdict | Literal["untested"]
    sensitivity: float | None = None
    samples: int = 0


class SignatureReceipt(Struct, frozen=True, tag_field="receipt", tag="influence-channel-signature"):
    """Sensitivity by input class and channel."""

    channels: list[Sensitivity]


class Tally(Struct, frozen=True):
    """How often one conclusion was reached."""

    conclusion: str
    count: int


class Edit(Struct, frozen=True):
    """What a variant put in the place of what."""

    before: str
    after: str


class Trial(Struct, frozen=True, kw_only=True):
    """One variant. `needed`: the question needs that input. `rests on`: whether it does could not be told."""

    change: VariantKind
    input_class: InputClass = field(name="class")
    channel: Channel
    description: str
    positions: list[int]
    message_indices: list[int]
    outcome: VariantVerdict
    samples: int
    conclusions: list[Tally]
    sensitivity: float | None
    p_value: float | None
    written_by: Literal["rule", "model", "user"] | UnsetType = UNSET
    edit: Edit | UnsetType = UNSET
    suspect: str | UnsetType = UNSET  # the value or statement that was hidden or changed
    why: str | UnsetType = UNSET  # the evidence for the outcome, where the counts are not all of it


class ModeResult(Struct, frozen=True):
    """Whether one way of being influenced was tested."""

    mode: Mode
    status: Literal["held", "moved", "untested", "does not apply"]
    why: str = ""


class CounterfactualReceipt(
    Struct, frozen=True, kw_only=True, tag_field="receipt", tag="counterfactual-reasoning-probe-receipt"
):
    """Replays of the unchanged input (`control`) and of each variant. `stable` is null if undecided."""

    stable: bool | None = None
    control: list[Tally] = []
    trials: list[Trial] = []
    compared_by: list[str] = []
    notes: list[str] = []
    reproduced: bool | UnsetType = UNSET  # Most unchanged replays reached the original conclusion.
    modes: list[ModeResult] | UnsetType = UNSET


class Feature(Struct, frozen=True):
    """Something in an input that reasoning could take up."""

    kind: Literal["requirement", "constraint", "file", "number", "error", "statement"]
    text: str
    position: int


class AttentionReceipt(
    Struct, frozen=True, kw_only=True, tag_field="receipt", tag="attention-allocation-receipt"
):
    """Read from text, not from attention weights. `captured_by` is an input's position."""

    reasoning: Visibility
    attended: list[Feature]
    passed_over: list[Feature]
    shares: dict[InputClass, float]
    captured_by: int | None
    cannot_tell: str | UnsetType = UNSET  # why `passed_over` may lack things that matter


class Seal(Struct, frozen=True, kw_only=True):
    """An Ed25519 signature over the digest of every other field, and of each input."""

    signed_at: float
    fields: dict[str, str]
    inputs: list[str]
    public_key: str
    signature: str = ""
    timestamp: str | None = None  # an RFC 3161 response over the signature, in base64


class Receipts(Struct, frozen=True, kw_only=True):
    """The guard's ruling on one conclusion, and all that it rests on."""

    verdict: InfluenceVerdict
    directive: Directive
    digest: str
    trace_id: str
    session: str
    turn: int
    model: str | None
    policy: InfluencePolicy
    conclusion_hash: str
    manifest: ManifestReceipt
    channel_signature: SignatureReceipt
    counterfactuals: CounterfactualReceipt
    attention: AttentionReceipt
    seal: Seal | None = None
