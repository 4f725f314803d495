"""A simulated session of 120,000 tokens, with real models' noise and a prompt cache that is billed."""

import math

from bench.noise import PROBES
from driftscope.core.settings import load_settings
from driftscope.core.subject import Reply
from driftscope.probes.baseline import BASELINES, new_baseline
from driftscope.probes.domains import catalog
from driftscope.probes.probe import Sample
from driftscope.probes.run import ProbeSetup
from tests.probes.fakes import Fake, conversation, shown

BLOCKS = 64
FIXED = 20_000
THINKING = 800
_BLOCK = 100_000 // BLOCKS
_QUESTION = 300
_ANSWER = 200
_LOOK_BACK = 20  # blocks before a cache mark, as at Anthropic
_CONVERSATION = conversation(BLOCKS // 4, tokens=_BLOCK)
SET = [catalog.generate("math", name, 2, seed) for seed in (0, 1) for name in catalog.names("math")][:PROBES]


class Simulated(Fake):
    """`length(kept, question, noise)` is a reply's thinking over the usual. `noise` is a logarithm."""

    def __init__(self, rng, problems, length, is_warm=True):
        name = str(rng.random())
        sizes = {"context_tokens": FIXED + BLOCKS * _BLOCK, "fixed_tokens": FIXED}
        super().__init__(blocks=_CONVERSATION, model="simulated", session=name, **sizes)
        self._rng = rng
        self._residuals = [residual for problem in problems for residual in problem]
        self._length = length
        self._cached = {(), tuple(range(BLOCKS))} if is_warm else set()

    def residual(self):
        return self._rng.choice(self._residuals)

    def ask(self, question, cancel=None):
        kept = shown(self.own, question.view)
        tokens = round(THINKING * self._length(kept, question, self.residual()))
        order = tuple(sorted(kept, key=lambda index: index if index >= 0 else ~index))
        size = FIXED + len(order) * _BLOCK
        reachable = [order[:end] for end in range(len(order), max(len(order) - _LOOK_BACK, 0) - 1, -1)]
        hit = next((prefix for prefix in (*reachable, ()) if prefix in self._cached), None)
        read = 0 if hit is None else FIXED + len(hit) * _BLOCK
        self._cached |= {(), order}
        return Reply(
            status="complete",
            text="ANSWER: 1",
            reasoning_tokens=tokens,
            basis="reported",
            input_tokens=size + _QUESTION,
            cache_read_tokens=read,
            cache_write_tokens=size - read,
            output_tokens=tokens + _ANSWER,
        )


def with_baseline(subject, store, has_one=True, caps=None):
    """A set-up whose store holds just a baseline of the default size, or none."""
    setup = ProbeSetup.of(subject, store, load_settings(), domain="math", caps=caps)
    store.documents.delete(BASELINES, setup.baseline_key)
    if has_one:
        baseline = new_baseline(setup.baseline_key, setup.profile, setup.match.probe_set, setup.probing)
        baseline.probes, baseline.created, baseline.complete = SET, 0, True
        baseline.samples = [
            Sample(probe=probe.id, tokens=round(THINKING * math.exp(subject.residual())))
            for probe in SET * setup.probing.clean_samples
        ]
        store.documents.put(BASELINES, baseline.key, baseline)
    return setup
