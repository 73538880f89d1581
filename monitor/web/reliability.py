"""The reliability report: as a page, and as a file that stands alone."""

from datetime import date
from importlib.resources import files

from flask import Blueprint, abort, render_template, request
from jinja2 import Environment, PackageLoader

from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.reliability import Report
from tablewatch.monitor.reliability import wording
from tablewatch.monitor.reliability.report import parse_day, report
from tablewatch.monitor.store.database import StoreError
from tablewatch.monitor.web.paging import page_at
from tablewatch.monitor.web.service import Service

_PACKAGE = "tablewatch.monitor.web"


def reliability(service: Service) -> Blueprint:
    store, clock = service.store, service.clock
    site = Blueprint("reliability", __name__)

    def day(key: str) -> date | None:
        text = request.args.get(key, "").strip()
        try:
            return parse_day(text, clock()) if text else None
        except ValueError as error:
            abort(400, f"{error}.")

    @site.get("/reliability")
    def page() -> str:
        try:
            found = report(store, clock(), day("since"), day("until"))
        except StoreError:
            raise
        except UserError as error:
            abort(400, f"{str(error).capitalize()}.")
        pages = {key: page_at(figures, f"{key}s") for key, figures in found.breakdowns.items()}
        return render_template("reliability.html", report=found, pages=pages, wording=wording)

    return site


def standalone(found: Report) -> str:
    """Every row, with the styles inside and no links."""
    templates = Environment(loader=PackageLoader(_PACKAGE), autoescape=True, trim_blocks=True)
    sheets = (files(_PACKAGE) / "static" / name for name in ("style.css", "reliability.css"))
    style = "\n".join(sheet.read_text("utf-8") for sheet in sheets)
    template = templates.get_template("reliability_file.html")
    return template.render(report=found, wording=wording, style=style)
