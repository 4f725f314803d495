"""The `[gate]` table of config.toml."""

from ...core.settings import ConfigTable, Positive, Share
from ...probes.cost import Caps
from ...probes.settings import Dollars


class GateSettings(ConfigTable, frozen=True):
    table_name = "gate"

    margin: Share = 0.15
    max_calls: Positive = 3000
    max_dollars: Dollars = 200.0

    def caps_for(self, quick: bool) -> Caps:
        share = 5 if quick else 1
        return Caps(max(self.max_calls // share, 1), self.max_dollars / share)
