"""Sets the pooled probes beside each model's curve. A history suggests; they confirm."""

from collections.abc import Iterable

from msgspec.structs import replace

from ...core.settings import Thresholds
from ...core.store import Store
from ...probes import pool
from .results import Trends


def with_probes(trends: Trends, stores: Iterable[Store], limits: Thresholds) -> Trends:
    by_model = pool.results(stores, limits)
    curves = [replace(curve, probes=tuple(by_model.get(curve.model, ()))) for curve in trends.curves]
    return replace(trends, curves=curves)
