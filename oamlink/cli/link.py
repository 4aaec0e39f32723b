"""`oamlink run` and `oamlink design`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oamlink.cli.options import (
    Changes,
    Count,
    NoReport,
    Out,
    Scheduler,
    output_folder,
    read_changes,
)
from oamlink.core.errors import InputError, suggest

if TYPE_CHECKING:
    from oamlink.cli.terminal import PrintedTable
    from oamlink.core.workers import Workers
    from oamlink.study.scenario import Scenario
    from oamlink.study.scenario.compare import Variant

Name = Annotated[str, Argument(metavar="SCENARIO", help="A built-in name, or a TOML file.")]
_DRAWING = ("oamlink.report.page", "matplotlib.backends.backend_pdf", "fontTools.subset")


def run(
    name: Name,
    out: Out = None,
    changes: Changes = None,
    count: Count = None,
    scheduler: Scheduler = None,
    no_report: NoReport = False,
) -> None:
    """Run a scenario, and write its report, tables and figures."""
    from oamlink.cli.replay import Outputs, Replay
    from oamlink.cli.terminal import print_tables, working

    with working(count, scheduler) as workers:
        replay, folder = Replay.of(name, changes or (), not no_report), output_folder(out, name)
        if (outputs := replay.restore(folder)) is None:
            scenario = _load(name, changes)
            tables, verdict, written = _run(scenario, folder, not no_report, workers)
            outputs = Outputs(tables, verdict, {})
            replay.keep(scenario, outputs, folder, written)
    print_tables(outputs.tables)
    print("\n".join(outputs.verdict))
    print(f"Wrote {folder / ('summary.json' if no_report else 'report.html')}", file=sys.stderr)


def _run(
    scenario: "Scenario", folder: Path, report: bool, workers: "Workers"
) -> tuple[list["PrintedTable"], list[str], list[str]]:
    """Run and write. Give the tables and the verdict to print, and the names of the files."""
    modules = list(_DRAWING) if report else []
    if scenario.sweep or scenario.candidates or scenario.is_random:
        modules.insert(0, "oamlink.study.link")
    with workers.warming(*modules) as workers:
        from oamlink.cli.terminal import PrintedTable
        from oamlink.report.folder import check_folder, write_files
        from oamlink.report.overview import headline_tables
        from oamlink.study import sweep
        from oamlink.study.verdict import verdict

        check_folder(scenario, folder, report)
        result = sweep.run(scenario, workers)
        written = write_files(result, folder, report, workers)
    tables = [PrintedTable(t.title, t.header, t.numeric, t.rows) for t in headline_tables(result)]
    return tables, verdict(result), written


def design(
    name: Name,
    out: Out = None,
    changes: Changes = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="An entry of compare; else the last with atoms.")
    ] = None,
    count: Count = None,
    scheduler: Scheduler = None,
) -> None:
    """Design the metasurface: phase maps, atoms, a design file, GDS and OASIS."""
    from oamlink.cli.terminal import working

    with working(count, scheduler) as workers:
        scenario, folder = _load(name, changes), output_folder(out, name)
        from oamlink.designer.assembly.words import describe_assembly
        from oamlink.designer.export import check_folder, export, summarize
        from oamlink.study import link
        from oamlink.study.link import models
        from oamlink.study.verdict.model_notes import model_note

        chosen = _with_atoms(scenario, variant)
        others = (entry for entry in scenario.compare if entry.name != chosen.name)
        scenario.model_copy(update={"compare": (*others, chosen)}).check_keys()
        setup = link.checked(_one_design(scenario), chosen, link.lens_need(scenario.points()))
        check_folder(folder, scenario.files)
        alone = scenario.alone.model_copy(update={"compare": (chosen,)})
        setup = replace(setup, scenario=alone)
        choice = models.choose([setup])
        surface = link.designed(setup, workers)
        note = model_note(setup.name, models.check_design(setup, choice, workers))
        exported = export(surface, folder, setup.metasurface, workers)
        lines = summarize(surface, exported.clearance, workers)
        lines += describe_assembly(surface, setup.optics, workers)
    print(*(f"{setup.name}: {line}." for line in lines), sep="\n")
    print(*filter(None, [note]), *exported.files, sep="\n")


def _load(name: str, changes: list[str] | None) -> "Scenario":
    from oamlink.study.scenario import Scenario

    scenario = Scenario.load(name)
    return scenario.replace(read_changes(changes), needs_units=True) if changes else scenario


def _one_design(scenario: "Scenario") -> "Scenario":
    shaping = ["metasurface", "ports", "compare", "seed"]
    if not (scenario.metasurface.design_wavelength or scenario.metasurface.design):
        shaping.append("wavelength")
    for key in scenario.sweep:
        if key.partition(".")[0] in shaping:
            remedy = f"choose one with --set {key}=..."
            raise InputError(f"the sweep over {key} has many designs: {remedy}")
    return scenario.alone


def _with_atoms(scenario: "Scenario", name: str | None) -> "Variant":
    from oamlink.study.scenario.compare import Variant

    choices = {kind: Variant(name=kind) for kind in ("designed", "optimized")}
    compared = {variant.name: variant for variant in scenario.compare if variant.kind in choices}
    chosen = (choices | compared).get(name or next(reversed(compared), "designed"))
    if chosen is None:
        raise InputError(
            f"'{name}' is no variant with atoms: {suggest(str(name), choices | compared)}"
        )
    return chosen
