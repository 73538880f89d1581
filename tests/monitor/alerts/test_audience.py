from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product

from tablewatch.checks.table import Table
from tablewatch.checks.traits import SourceTraits
from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.database import Store

NOW = datetime(2026, 7, 1, tzinfo=UTC)


def test_every_spelling_of_a_silence_is_found_for_its_table(tmp_path):
    sources, schemas = ["", "Prod:", "dev:"], ["", "main.", "MAIN.", "shop.", "*."]
    leaves = ["orders", "Orders", "ord*", "*ers", "o?ders", "*", '"a.b"', "straße", "STRASSE"]
    audience = Audience(AlertSettings(), Lineage({}))
    with closing(Store(str(tmp_path / "state.db"))) as store:
        added = [
            silences.add(store, "".join(parts), "a backfill", NOW + timedelta(hours=1))
            for parts in product(sources, schemas, leaves)
        ]
        audience.load_silences(store, NOW)
    names = ["orders", "main.orders", "Shop.ORDERS", 'shop."a.b"', "Straße"]
    for name, schema in product(names, ["main", None]):
        table = Table(name=name, source="Prod", traits=SourceTraits(default_schema=schema))
        covering = [each for each in added if each.covers(table)]
        assert covering
        assert audience.silences_on(table) == covering
