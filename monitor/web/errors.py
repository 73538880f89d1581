"""The HTTP status of each error that users are meant to read."""

from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.store.database import StoreError
from tablewatch.monitor.triage.incidents import NoSuchIncident, Stale

_STATUSES = {StoreError: 503, NoSuchIncident: 404, Stale: 409}


def status_of(error: UserError) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400)
