"""The status page. It reads the daemon's status and the store, and never a source."""

from collections import Counter
from typing import Any

from flask import Blueprint, abort, render_template, request
from werkzeug.exceptions import HTTPException

from tablewatch.checks.wording import count, duration, listing, moment, printable, size
from tablewatch.monitor.discovery.coverage import coverage
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.database import StoreError
from tablewatch.monitor.web import incidents
from tablewatch.monitor.web.lineage import surroundings_of
from tablewatch.monitor.web.overview import STATES, Filter, near_matches, rows_of
from tablewatch.monitor.web.paging import link_with, page_at
from tablewatch.monitor.web.service import Service
from tablewatch.monitor.web.table_page import table_page

_CARDS, _LISTED_INCIDENTS, _THREADS = 10, 25, 10
"""On one page."""
_LATELY_CLOSED = 4
_LONGEST_SEARCH = 200


def pages(service: Service) -> Blueprint:
    status, store, clock = service.status, service.store, service.clock
    site = Blueprint("pages", __name__)

    @site.get("/")
    def overview() -> str:
        daemon, now, state = status(), clock(), _search_term("status")
        tables = list(daemon.tables.values())
        wanted = Filter(_search_term("q"), _search_term("tier"), _search_term("owner"))
        rows = rows_of(daemon, wanted.apply(tables))
        among = [row.table.unique_name for row in rows if row.state != "pass"] if wanted else None
        ids = page_at(incidents.open_ids(store, daemon, among), "incidents", _CARDS)
        closed = [] if wanted else incidents.closed_ids(store, range(_LATELY_CLOSED))
        return render_template(
            "overview.html",
            wanted=wanted,
            state=state,
            unmatched=wanted.unmatched(tables) if wanted and not rows else None,
            tally=Counter(row.state for row in rows),
            tiers=sorted({str(table.tier) for table in tables if table.tier}),
            owners=sorted({owner for table in tables for owner in table.owners}),
            incidents=ids,
            cards=incidents.cards(store, daemon, ids.items, now),
            closed=incidents.cards(store, daemon, closed, now),
            silences=silences.active(store, now),
            rows=page_at([row for row in rows if state in ("", row.state)]),
        )

    # The name is not part of the path, since it may hold a slash.
    @site.get("/table")
    def table() -> str | tuple[str, int]:
        daemon, name = status(), request.args.get("name", "")
        if name in daemon.tables:
            return table_page(name, daemon, store, clock())
        name = name[:_LONGEST_SEARCH]
        near = rows_of(daemon, near_matches(name, list(daemon.tables.values())))
        return render_template("no_table.html", name=name, near=near), 404

    @site.get("/incidents")
    def incident_list() -> str:
        daemon, now, search = status(), clock(), _search_term("q")
        ids = page_at(incidents.open_ids(store, daemon, search=search), "open", _LISTED_INCIDENTS)
        places = page_at(range(incidents.count_closed(store, search)), "closed", _LISTED_INCIDENTS)
        closed = incidents.closed_ids(store, places.items, search)
        lists = {
            "open": (ids, incidents.cards(store, daemon, ids.items, now)),
            "closed": (places, incidents.cards(store, daemon, closed, now)),
        }
        return render_template("incidents.html", lists=lists)

    @site.get("/incidents/<int(max=9999999999):id>")
    def incident(id: int) -> str:
        daemon = status()
        if not (found := incidents.cards(store, daemon, [id], clock())):
            abort(404, "There is no such incident. One that has closed is kept for 13 months.")
        card, shown = found[0], found[0].incident
        tables = {name: each for name, each in card.tables.items() if name in daemon.tables}
        cause = None if shown.of_source else tables.pop(shown.subject, None)
        return render_template(
            "incident.html",
            card=card,
            rows=page_at(rows_of(daemon, tables.values())),
            owners=sorted({owner for each in tables.values() for owner in each.owners}),
            around=cause and surroundings_of(daemon, shown.subject),
            conversations=incidents.conversations(store, shown.threads),
        )

    @site.get("/alerts")
    def alerts() -> str:
        ids = page_at(incidents.thread_ids(store), size=_THREADS)
        return render_template(
            "alerts.html", page=ids, conversations=incidents.conversations(store, ids.items)
        )

    @site.get("/coverage")
    def coverage_page() -> str:
        report = coverage(status().tables.values(), store)
        return render_template(
            "coverage.html",
            report=report,
            unwatched=page_at(report.unwatched, "unwatched"),
            exposed=page_at(report.exposed),
        )

    @site.app_errorhandler(HTTPException)
    @site.app_errorhandler(StoreError)
    def problem(error: Exception) -> tuple[str, int]:
        if isinstance(error, HTTPException):
            title, text, code = error.name, error.description, error.code or 500
        else:
            title, text, code = "The store is out of order", str(error), 503
        return render_template("problem.html", title=title, text=text), code

    @site.app_context_processor
    def shared() -> dict[str, Any]:
        return {"daemon": status(), "now": clock()}

    for function in (count, duration, listing, size, moment, link_with, page_at):
        site.add_app_template_global(function)
    site.add_app_template_global(STATES, "STATES")  # type: ignore[arg-type]
    return site


def _search_term(key: str) -> str:
    text = request.args.get(key, "").strip()
    if len(text) > _LONGEST_SEARCH:
        abort(400, f"A search can have at most {_LONGEST_SEARCH} characters.")
    return printable(text)
