"""Facts as self-contained HTML pages, with no script."""

import re
from datetime import datetime
from functools import cache

import jinja2
from markupsafe import Markup, escape

from babyweight.release.gate import rmse_interval, slice_confidence
from babyweight.report.addresses import Links
from babyweight.report.axes import Axis
from babyweight.report.comparison import differences, format_setting, slice_rows
from babyweight.report.facts import run_facts
from babyweight.report.overview import Overview
from babyweight.report.story import Story, tone_of
from babyweight.report.wording import blames_column
from babyweight.runs.home import RUN_ID, Home
from babyweight.runs.records.run import Manifest
from babyweight.runs.records.scores import CHECKED_INTERVAL

GENERATOR = '<meta name="generator" content="babyweight">'
"""Tells our pages from a file of the same name that someone else has put there."""
_UNBROKEN = re.compile(rf"{RUN_ID.pattern}|\d{{4}}-\d\d-\d\d|--\w+")


def report_page(home: Home, run: str, link: Links) -> str:
    facts = run_facts(home, run)
    reference = facts.manifest.reference
    other = Manifest.find_intact(home.run(reference)) if reference else None
    return (
        _templates()
        .get_template("report.html")
        .render(
            run=facts,
            story=Story.of(facts),
            slices=slice_rows(facts),
            differences=list(differences(other, facts.manifest)) if other else None,
            link=link,
        )
    )


def overview_page(overview: Overview, link: Links) -> str:
    return _templates().get_template("overview.html").render(overview=overview, link=link)


def notice_page(message: str) -> str:
    """A short notice, in place of a page that cannot be shown."""
    return _templates().get_template("notice.html").render(message=message)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("babyweight.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "thousands": "{:,}".format,
        "percent": "{:.1%}".format,
        "moment": _moment,
        "prose": _prose,
        "format_setting": format_setting,
        "tone": tone_of,
    }
    templates.tests["blaming"] = blames_column
    templates.globals |= {
        "generator": Markup(GENERATOR),
        "axis": Axis.covering,
        "rmse_interval": rmse_interval,
        "slice_confidence": slice_confidence,
        "CHECKED_INTERVAL": CHECKED_INTERVAL,
    }
    return templates


def _moment(moment: datetime) -> Markup:
    return _prose(f"{moment:%Y-%m-%d %H:%M} UTC")


def _prose(text: str) -> Markup:
    """Escaped, with our commands and settings as code, and no break within a run or a date."""
    marked = re.sub(r"`(babyweight [^`]+|\w+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(_UNBROKEN.sub(r'<span class="whole">\g<0></span>', marked))
