"""A result as its readers take it: netCDF, a JSON summary, and flat tables."""

import math
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from oamlink.core.errors import InputError
from oamlink.core.files import atomic
from oamlink.core.store import fails_checksum, with_checksum
from oamlink.study.dataset import as_result
from oamlink.study.selection import axes_of, points_of
from oamlink.study.verdict.assemblies import DIMENSIONS, TOLERANCES
from oamlink.study.verdict.choice import misses, values_of

FORMAT = 1
_NAMES = ("mode", "charge", "polarization")
_ALWAYS = ("loss_db", "crosstalk_db", "purity", "sensitivity_dbm", "launch_dbm")
_OF_PORTS = (
    "penalty_db",
    "error_floor",
    *("overlap_db", "frame_noise"),
    *("loss_difference_db", "crosstalk_difference_db", "mutual_difference_db"),
    *("beam_fidelity", "beam_likeness", "beam_size_ratio", "beam_shift"),
    "available_launch_dbm",
    "available_launch_low_dbm",
    "available_launch_high_dbm",
    *("scintillation_index", "coherence_time", "time_outage"),
    *("burst_rate", "burst_duration", "longest_burst", "burst_errors"),
)
_OF_LINKS = (
    "focal_length",
    "diameter",
    "receiver_focal_length",
    "receiver_diameter",
    *("magnification", "iris", "receiver_magnification", "receiver_iris"),
    "beam_waist",
    *("distance", "aperture_modes", "fried_parameter", "rytov_variance", "isoplanatic_angle"),
    *("greenwood_frequency", "loop_lag", "slew", "point_ahead"),
    "availability",
    "best_availability",
    "extrapolated_from_ber",
    "link_launch_dbm",
    "link_launch_low_dbm",
    "link_launch_high_dbm",
    *("independent_samples", "operating_dbm", "link_time_outage"),
    *("link_burst_rate", "link_burst_duration", "link_longest_burst"),
    *("interleaver_time", "interleaver_bits", "mimo_update_rate"),
    *("record_days", "record_coverage", "record_cn2_coverage", "record_rain_coverage"),
    *("record_target", "record_launch_dbm", "record_launch_low_dbm", "record_launch_high_dbm"),
    *("climate_launch_low_dbm", "climate_launch_high_dbm", "record_beyond_cn2"),
    *("exposure_launch_dbm", "peak_irradiance", "peak_distance", "exposure_limit"),
    *("hazard_distance", "eye_safe_launch_dbm"),
    "yield",
    "yield_low",
    "yield_high",
    "mean_mode_loss_db",
    "mode_dependent_loss_db",
    "deflection_deg",
    "phase_coverage_deg",
    "phase_error_db",
    *("residual", "sampled_loss_db", "sampled_spread_db", "sampled_field_error"),
    *DIMENSIONS,
    *TOLERANCES,
)
_RATES = ("capacity", "capacity_no_mimo", "net_rate", "net_rate_mimo", "net_rate_no_mimo")
_OF_BANDS = ("band_from", "band_to", "band_is_open", "wdm_channels", "wdm_capacity")
_BER_COLUMNS = {
    "launch_power_dbm": "launch_dbm",
    **{name: name for name in ("ber", "errors", "bits", "counted_ber", "counted_low")},
    **{name: name for name in ("counted_high", "ber_low", "ber_high", "outage", "osnr_db")},
    **{name: name for name in ("evm", "q_db", "gmi", "coded_errors", "coded_bits")},
}


def save_result(result: xr.Dataset, path: str | Path) -> None:
    """Write netCDF with a checksum. It is built in memory: HDF5 does not survive a full disk."""
    # `to_netcdf` would import dask's scheduler, where there is one, only to choose a lock.
    store = xr.backends.H5NetCDFStore.open(content := BytesIO(), "w", lock=False)
    result.dump_to_store(store)
    store.close()
    with atomic(path) as scratch:
        scratch.write_bytes(with_checksum(content.getvalue()))


def load_result(path: str | Path) -> xr.Dataset:
    """Read a result again, as `run` returned it.

    The scenario's files and classes are not needed. A damaged file is refused.

    Parameters
    ----------
    path
        A results.nc, or the folder that holds one.

    Returns
    -------
    xarray.Dataset
        The result. Its attribute `scenario` holds every setting, as TOML.

    Examples
    --------
    >>> import oamlink
    >>> scenario = oamlink.Scenario(compare=["modes"], ber={"bits": 0})
    >>> oamlink.write(oamlink.run(scenario, workers=1), "modes", report=False)
    >>> oamlink.load_result("modes")["h"].dims
    ('variant', 'realization', 'rx', 'tx')
    """
    file = Path(path) / "results.nc" if Path(path).is_dir() else Path(path)
    try:
        if fails_checksum(file.read_bytes()):
            raise ValueError("it is damaged, and fails its checksum")
        result = xr.load_dataset(file, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        remedy = "name the results.nc of a run, or run it again"
        raise InputError(f"cannot read {file} ({error}): {remedy}") from None
    if result.attrs.get("format") != FORMAT:
        found = result.attrs.get("format")
        raise InputError(f"{file} has format {found}, and this oamlink reads {FORMAT}: upgrade")
    if "patch_length" in result and "patch_outline" not in result:
        result["patch_outline"] = _rectangles(result)
    return as_result(result)


def _rectangles(result: xr.Dataset) -> xr.DataArray:
    """The atoms' outlines for a result that holds only their sizes, as the first release's do."""
    x, y = (xr.DataArray(signs, dims="vertex") / 2 for signs in ([1, -1, -1, 1], [1, 1, -1, -1]))
    own = result["patch_length"] * x + 1j * result["patch_width"] * y
    sites = result["period"] * (result["patch_column"] + 1j * result["patch_row"])
    return xr.DataArray(own * xr.ufuncs.exp(1j * result["patch_angle"]) + sites)


def summary(result: xr.Dataset) -> dict[str, Any]:
    """The content of summary.json."""
    points = [{**keys, "variants": _variants(point)} for keys, point in points_of(result)]
    content: dict[str, Any] = {"format": FORMAT}
    content |= {"points": points} if axes_of(result) else points[0]
    if "band_from" in result:
        content["bands"] = _records(result[list(_OF_BANDS)])
    if "fitted_sensitivity_dbm" in result:
        names = ("fitted_sensitivity_dbm", "sensitivity_difference_db")
        content["measured"] = _records(result[[name for name in names if name in result]])
    if "candidate_amount" in result:
        content["candidates"] = _records(result[["candidate_amount"]])
    if "fit_value" in result:
        limits = {"value": "fit_value", "low": "fit_value_low", "high": "fit_value_high"}
        content["fit"] = {
            key: {title: result[name].sel(fit_key=key).item() for title, name in limits.items()}
            for key in result["fit_key"].values.tolist()
        }
    if "fit_bound" in result.dims:
        carried = [name for name in map(str, result.data_vars) if name.startswith("fit_link_")]
        content["fit_link"] = {
            name.removeprefix("fit_link_"): dict(
                zip(
                    result["fit_bound"].values.tolist(),
                    map(_json, result[name].values.tolist()),
                    strict=True,
                )
            )
            for name in carried
        }
    return content | (_choice(result) if "choice_role" in result else {})


def _choice(result: xr.Dataset) -> dict[str, Any]:
    def figures(part: xr.Dataset, prefix: str, names: Iterable[str]) -> dict[str, Any]:
        return {name: _json(part[prefix + name].item()) for name in names if prefix + name in part}

    names = ("launch_dbm", "launch_low_dbm", "launch_high_dbm", "rate", "distance")
    rivals = [
        figures(result.isel(choice=row), "choice_", ("role", "variant", *names))
        | {"chosen": values_of(result, row)}
        for row in range(result.sizes["choice"])
    ]
    missed = {limit: _json(level) for limit, level in misses(result).items()}
    goal = figures(result, "goal_", ("variant", *names, "eye_safe_dbm"))
    return {
        "chosen": values_of(result),
        "goal": {"met": not missed, "missed_by_db": missed, **goal},
        "rivals": rivals,
        "bound": figures(result, "bound_", ("launch_dbm", "modes", "capacity")),
    }


def _variants(point: xr.Dataset) -> dict[str, Any]:
    wanted = ("planes", "model", *_NAMES, "budget_db", *_ALWAYS, *_OF_PORTS, *_OF_LINKS, *_RATES)
    light = point.drop_vars(set(point.data_vars) - {*wanted, "link_power_dbm"})
    return {
        str(name): _variant(light.isel(variant=index))
        for index, name in enumerate(point["variant"].values)
    }


def _variant(one: xr.Dataset) -> dict[str, Any]:
    count = one.sizes["port"]
    names = [*_NAMES, *_ALWAYS, *(name for name in _OF_PORTS if name in one)]
    columns = {name: one[name].values.tolist() if name in one else [None] * count for name in names}
    ports = [{name: _json(columns[name][port]) for name in names} for port in range(count)]
    if "budget_db" in one:
        budget = one["budget_db"].transpose("port", ...).values.tolist()
        for port, lines in zip(ports, budget, strict=True):
            port["budget_db"] = dict(zip(one["budget_line"].values, map(_json, lines), strict=True))
    planes = _json(one["planes"].item()) if "planes" in one else None
    whole = {name: _json(one[name].item()) for name in _OF_LINKS if name in one}
    if "capacity_no_mimo" in one or "net_rate_no_mimo" in one:  # older results have neither
        whole["rates"] = _rates(one)
    model = one["model"].item() if "model" in one else "local"  # as all older results are
    return {
        "planes": planes if planes is None else int(planes),
        "model": model,
        **whole,
        "ports": ports,
    }


def _rates(one: xr.Dataset) -> dict[str, list[float]]:
    """The bit/s of all ports against launch power. A net rate is that of the best code."""
    launches = one["link_power_dbm"].values
    columns = {"launch_dbm": launches}
    for name in (name for name in _RATES if name in one):
        columns[name] = one[name].values.reshape(-1, launches.size).max(axis=0)
    known = np.isfinite(launches)
    return {name: [*map(_json, values[known].tolist())] for name, values in columns.items()}


def _records(part: xr.Dataset) -> list[dict[str, Any]]:
    rows = part.reset_coords(drop=True).to_dataframe().reset_index().to_dict("records")
    return [{name: _json(value) for name, value in row.items()} for row in rows]


def _json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def coupling_frame(result: xr.Dataset) -> pd.DataFrame:
    """The content of coupling.csv."""
    return _flat(result, {"coupling": "power"}, ["rx", "tx"])


def ber_frame(result: xr.Dataset) -> pd.DataFrame:
    """The content of ber.csv."""
    columns = {name: title for name, title in _BER_COLUMNS.items() if name in result}
    frame = _flat(result, columns, ["port", "power"]).rename(columns={"power": "power_dbm"})
    counts = {"errors", "bits", "coded_errors", "coded_bits"} & set(frame)
    return frame.astype(dict.fromkeys(counts, "Int64"))


def _flat(result: xr.Dataset, columns: dict[str, str], inner: list[str]) -> pd.DataFrame:
    """A row for each entry that exists, with the swept keys as the last columns."""
    swept = [axis.key for axis in axes_of(result)]
    table = result[list(columns)].reset_coords(drop=True).to_dataframe([*swept, "variant", *inner])
    rows = table.dropna(subset=[next(iter(columns))]).reset_index()
    return rows[["variant", *inner, *columns, *swept]].rename(columns=columns)
