"""The report: one self-contained page, and each of its figures as PNG and PDF."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr

from oamlink.core.files import write_text
from oamlink.core.workers import SERIAL, Workers
from oamlink.plot.parts import at_first, joined
from oamlink.report import overview
from oamlink.report.sections import (
    assemblies,
    design,
    eye_safety,
    fiber,
    fit,
    measured,
    models,
    optics,
    optimize,
    outdoors,
    paper,
    receiver,
    series,
    sweeps,
)
from oamlink.report.style import Plot, figure_files, styled, write_figure
from oamlink.report.table import ReportTable
from oamlink.study.selection import axes_of, first_point, has, settings_of
from oamlink.study.verdict import verdict

STAGES: dict[str, Any] = {
    "Fit": fit,
    "Measured beside simulated": measured,
    "Receiver": receiver,
    "In time": series,
    "Weather": outdoors,
    "Eye safety": eye_safety,
    "Optics": optics,
    "Fibre": fiber,
    "Design": design,
    "Full wave": models,
    "Assembly": assemblies,
    "Optimisation": optimize,
}
_SECONDS_A_FIGURE = 0.2
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("oamlink.report", ""),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Section:
    """A heading of the page, with the figures to draw of `data`, and its tables."""

    title: str
    data: xr.Dataset
    plots: Sequence[Plot]
    tables: Sequence[ReportTable]

    @property
    def drawn(self) -> list[Plot]:
        """The figures for which there are data."""
        return [plot for plot in self.plots if has(self.data, *plot.needs)]


def write_report(result: xr.Dataset, folder: Path, workers: Workers = SERIAL) -> None:
    """Write a run's report.html and figures/ into `folder`."""
    first, (_, where) = first_point(result), at_first(result, axes_of(result))
    tables = overview.headline_tables(result) + paper.tables(result)
    sections = [Section("Result", result, sweeps.plots(result), tables)]
    for name, stage in STAGES.items():
        sections.append(Section(joined(name, where), first, stage.PLOTS, stage.tables(first)))
    write_page(
        folder,
        settings_of(result)["title"] or "OAM link",
        verdict(result),
        sections,
        [line for stage in reversed(STAGES.values()) for line in stage.assumptions(first)],
        result.attrs["scenario"],
        json.loads(result.attrs["versions"]),
        workers,
    )


def write_page(
    folder: Path,
    title: str,
    verdict: Sequence[str],
    sections: Sequence[Section],
    assumptions: Sequence[str],
    source: str,
    versions: Mapping[str, str],
    workers: Workers = SERIAL,
) -> None:
    """Draw the figures, and fill page.html, which escapes all text."""
    items = [(plot, section.data) for section in sections for plot in section.drawn]
    images = {}
    drawn = workers.map(render, items, "Figures", _SECONDS_A_FIGURE)
    for (plot, _), files in zip(items, drawn, strict=True):
        write_figure(files, folder / "figures" / plot.name)
        images[plot.name] = base64.b64encode(files["png"]).decode()
    page = _TEMPLATES.get_template("page.html").render(
        title=title,
        verdict=verdict,
        sections=sections,
        images=images,
        assumptions=assumptions,
        source=source,
        versions=versions,
    )
    write_text(folder / "report.html", page)


def render(plot: Plot, data: xr.Dataset) -> dict[str, bytes]:
    """A figure's files, which travel back from a worker that shares no folder."""
    with styled():
        return figure_files(plot.draw(data))
