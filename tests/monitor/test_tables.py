import importlib
import re
import tomllib

from driftscope.core.settings import load_settings
from driftscope.monitor.config.tables import TABLES, check_settings
from tests.rig.walkthrough import blocks_of
from tests.test_structure import MODULES


def test_doctor_knows_every_table_that_is_read(configure, home):
    read = {
        name for path in MODULES.values() for name in re.findall(r'table_name = "(\w+)"', path.read_text())
    }
    assert read == set(TABLES)
    configure("".join(f"[{name}]\nmisspelt = 1\n" for name in TABLES))
    assert len(check_settings(load_settings())) == len(TABLES)


def test_the_manual_gives_every_key_with_its_default(configure, home):
    page = "".join(blocks_of("settings.md", "toml"))
    with_examples = re.sub(r"^# ", "", page, flags=re.M)
    configure(with_examples)
    assert check_settings(load_settings()) == []

    configure(page)
    for name, place in TABLES.items():
        module, shape = place.split(":")
        table = getattr(importlib.import_module(f"driftscope.{module}"), shape)
        assert load_settings().table(table) == table()
        assert set(tomllib.loads(with_examples)[name]) == set(table.__struct_fields__)
