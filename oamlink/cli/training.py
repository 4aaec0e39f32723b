"""What `oamlink cell train` makes and writes."""

from pathlib import Path

import pandas as pd

from oamlink.core.errors import InputError
from oamlink.core.files import staged
from oamlink.core.version import versions
from oamlink.core.workers import Workers
from oamlink.designer import fdtd, training
from oamlink.designer.catalog import Catalog
from oamlink.designer.fdtd_layout import MeepSettings
from oamlink.designer.library import Engine
from oamlink.designer.solver import INTEGRAL
from oamlink.designer.weights import UNET_SUFFIX
from oamlink.report import cell as review
from oamlink.report import page
from oamlink.report.table import Table


def train_into(
    folder: Path,
    name: str,
    catalog: Catalog,
    network: str,
    meep: MeepSettings | None,
    device: str,
    report: bool,
    workers: Workers,
) -> list[Table]:
    """Write the library, the weights and the report, and return the tables to print."""
    if meep and catalog.cell is None:
        raise InputError("a library has no stack for Meep to solve: leave out --engine")
    _check_device(device)
    engine = fdtd.meep_engine(meep) if meep else INTEGRAL
    if network == "unet":
        return _unet(folder / f"{name}{UNET_SUFFIX}", catalog, engine, device, workers)
    trained = training.train(catalog.source, engine, workers, device)
    tables = review.tables(trained.review)
    trained.save(folder, name)
    if report:
        with staged(folder, "train") as scratch:
            section = page.Section(
                "The cell and its surrogate", trained.review, review.PLOTS, tables
            )
            source = catalog.cell.to_toml() if catalog.cell else trained.library.origin
            errors = trained.review["rms_error"].sel(model="surrogate").item()
            verdict = [f"{tables[0].title} of the surrogate: {errors:.4f}, complex RMS."]
            page.write_page(scratch, f"Cell {name}", verdict, [section], [], source, versions())
    return tables


def _check_device(device: str) -> None:
    import torch

    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"torch cannot use '{device}' ({error}): try --device cpu") from None


def _unet(
    path: Path, catalog: Catalog, engine: Engine, device: str, workers: Workers
) -> list[Table]:
    from oamlink.designer.unet_training import paper_samples, train_unet

    library = (
        paper_samples(catalog.cell, engine, workers)
        if catalog.cell
        else training.library_of(catalog.source)
    )
    unet = train_unet(library, device=device, workers=workers)
    unet.save(path)
    return [Table("U-net", pd.DataFrame())]
