"""The folder of outputs that `oamlink run` writes."""

import json
from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from oamlink.core.files import check_outputs, staged
from oamlink.core.tables import write_csv
from oamlink.core.workers import Workers
from oamlink.study import results
from oamlink.study.scenario import Scenario

_TABLES = ("summary.json", "coupling.csv", "ber.csv", "results.nc")
_SWEEP_FIGURES = ("sweep", "sweep-map", "sweep-ports", "sweep-ber")


def check_folder(scenario: Scenario, folder: Path, report: bool) -> None:
    """Refuse, before the run, a folder in which `write` would lose a file."""
    figures: list[str] = []
    if report and (folder / "figures").exists():  # their names take long to import
        from oamlink.report.page import STAGES

        figures += [plot.name for stage in STAGES.values() for plot in stage.PLOTS]
        figures += _SWEEP_FIGURES if scenario.sweep else ()
        figures += ["candidates"] if scenario.candidates else []
        figures += ["choice"] if scenario.choose or scenario.goal else []
    found = {"fitted.toml": scenario.fit, "chosen.toml": scenario.choose or scenario.goal}
    tables = [*_TABLES, *(name for name, study in found.items() if study)]
    check_outputs(folder, [*tables, *(page_files(figures) if report else ())], scenario.files)


def page_files(figures: Iterable[str]) -> list[str]:
    """The files of a report that has figures of these names."""
    return ["report.html", *(f"figures/{name}.{end}" for name in figures for end in ("png", "pdf"))]


def write(
    result: xr.Dataset,
    folder: str | Path,
    report: bool = True,
    workers: Workers | int | None = None,
) -> None:
    """Write a result's files, as the command `oamlink run` does.

    They are summary.json, coupling.csv, ber.csv, results.nc and, with `report`, report.html and
    its figures. Either all are written or none. They replace only oamlink's own earlier outputs:
    if a file in their way is yours, was changed by you, or is an input of the run, InputError is
    raised.

    Parameters
    ----------
    result
        What `run` or `load_result` returned.
    folder
        Where the files go. It is made if it does not exist.
    report
        Whether to write the page and draw the figures, which takes a few seconds.
    workers
        The most local processes that draw, or `Workers`. By default, one for each core.

    Examples
    --------
    >>> import oamlink
    >>> result = oamlink.run(oamlink.Scenario(compare=["modes"], ber={"bits": 0}), workers=1)
    >>> oamlink.write(result, "modes", report=False)
    """
    folder = Path(folder)
    inputs = result.encoding.get("inputs", ())
    check_outputs(folder, [*_TABLES, *(page_files([]) if report else ())], inputs)
    with staged(folder, "run", inputs) as scratch:
        _write_tables(result, scratch)
        if report:
            from oamlink.report.page import write_report

            write_report(result, scratch, Workers.of(workers))


def _write_tables(result: xr.Dataset, folder: Path) -> None:
    summary = json.dumps(results.summary(result), indent=1, allow_nan=False)
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8")
    write_csv(results.coupling_frame(result), folder / "coupling.csv")
    write_csv(results.ber_frame(result), folder / "ber.csv")
    results.save_result(result, folder / "results.nc")
    for name in {"fitted", "chosen"} & result.attrs.keys():
        text = result.encoding.get(name, result.attrs[name])  # a stored one has paths as written
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")
