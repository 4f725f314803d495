"""Every table of config.toml, so that the whole file can be checked at once."""

import importlib
from pathlib import Path

from ..core.errors import InputError
from ..core.settings import section
from ..core.userfiles import read_toml

TABLES = {
    "limits": "core.settings:Limits",
    "thresholds": "core.settings:Thresholds",
    "screen": "core.settings:ScreenSettings",
    "otlp": "monitor.otlp:OtlpSettings",
    "export": "otel.export.settings:ExportSettings",
    "incidents": "audit.incidents.record:Policy",
    "alerts": "monitor.alerts.routes:AlertSettings",
    "probes": "probes.settings:ProbeSettings",
    "schedule": "probes.schedule:Schedule",
    "gate": "audit.gate.settings:GateSettings",
    "diagnosis": "probes.diagnosis.settings:DiagnosisSettings",
    "mitigation": "mitigation.settings:MitigationSettings",
    "hooks": "audit.hooks.protocol:HookSettings",
    "store": "core.database:StoreSettings",
}


def check_settings(path: Path) -> list[str]:
    faults: list[str] = []
    for name in map(str.lower, read_toml(path)):
        if name not in TABLES:
            faults.append(f"{path}: unknown table [{name}]; the tables are {', '.join(sorted(TABLES))}")
            continue
        module, shape = TABLES[name].split(":")
        try:
            section(name, getattr(importlib.import_module(f"..{module}", __package__), shape))
        except InputError as error:
            faults.append(str(error))
    return faults
