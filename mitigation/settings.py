"""The `[mitigation]` table of config.toml."""

from typing import Annotated, Literal

from msgspec import Meta

from ..core.settings import ConfigTable, Positive
from ..core.treatment import TreatmentName


class MitigationSettings(ConfigTable, frozen=True):
    table_name = "mitigation"

    automatic: tuple[Literal[1, 2, 3, 4] | TreatmentName, ...] = ()  # the remedies that may act unasked
    automatic_per_day: Positive = 4
    keep_recent: Annotated[int, Meta(ge=0)] = 2
    subagent_turns: Positive = 2
    note: bool = False
    summarise: bool = False
    rounds: Positive = 3
    max_calls: Positive = 500
    max_dollars: Annotated[float, Meta(gt=0)] = 20.0
