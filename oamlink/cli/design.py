"""`oamlink design`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from oamlink.cli.options import (
    Changes,
    Count,
    Name,
    Out,
    Scheduler,
    load_scenario,
    output_folder,
)

if TYPE_CHECKING:
    from oamlink import Scenario, Workers


def design(
    name: Name,
    out: Out = None,
    changes: Changes = None,
    variant: Annotated[
        str | None,
        Option(metavar="NAME", help="An entry of compare; else the last that can be made."),
    ] = None,
    count: Count = None,
    scheduler: Scheduler = None,
) -> None:
    """Design the metasurface: phase maps, atoms, a design file, GDS and OASIS.

    With a table `fit`, write masks that are corrected for the fitted bench.
    """
    from oamlink.cli.terminal import working

    with working(count, scheduler) as workers:
        scenario, folder = load_scenario(name, changes), output_folder(out, name)
        workers = scenario.placed(workers)
        from oamlink.designer.assembly.words import describe_assembly
        from oamlink.designer.export import check_folder, export, summarize
        from oamlink.study.link import handover
        from oamlink.study.verdict.model_notes import model_note

        check_folder(folder, scenario.files)
        if scenario.fit:
            chosen = scenario.replace({"fit.variant": variant}) if variant else scenario
            print(*_corrected(chosen, folder, workers), sep="\n")
            return
        if scenario.choose:
            from oamlink.study.choose.outcome import Choice

            scenario.check_keys()
            scenario = Choice.of(scenario, workers).scenario
        setups = handover.entry_setups(scenario, variant)
        setup, surface = setups[0], handover.shared_design(scenario, setups, workers)
        note = model_note(setup.name, handover.judged(setup, workers))
        rules, receiver_rules = handover.design_rules(setup)
        shown_on = handover.modulators(setup)
        exported = export(
            surface, folder, rules, workers, receiver_rules, *shown_on, layouts=scenario.export
        )
        lines = summarize(surface, exported.clearance, workers)
        lines += describe_assembly(surface, setup.optics, workers)
    print(*(f"{setup.name}: {line}." for line in lines), sep="\n")
    print(*filter(None, [note]), *exported.files, sep="\n")


def _corrected(scenario: "Scenario", folder: Path, workers: "Workers") -> list[str]:
    """Write the masks, and say what they gain and where they are."""
    from oamlink.study.fit.correction import correct

    done = correct(scenario, workers)
    lines = []
    for state, loss in done.loss_db.items():
        crosstalk = done.crosstalk_db[state]
        more = f" and the worst crosstalk {crosstalk:.1f} dB" if math.isfinite(crosstalk) else ""
        lines.append(f"As {state}, the worst loss is {loss:.2f} dB{more}.")
    return [*lines, *map(str, done.write(folder))]
