"""The `[diagnosis]` table of config.toml."""

from ...core.settings import ConfigTable, Positive
from ..cost import Caps
from ..settings import Dollars


class DiagnosisSettings(ConfigTable, frozen=True):
    table_name = "diagnosis"

    bisection_calls: Positive = 180
    max_calls: Positive = 500  # with the baseline and the probes that come first
    max_dollars: Dollars = 40.0
    always_search: bool = False  # for a culprit, even where size explains the drop

    @property
    def caps(self) -> Caps:
        return Caps(self.max_calls, self.max_dollars)
