"""A test grating's figure shows its readings, and the curves of two processes."""

import numpy as np
import pytest

import oamlink
from oamlink import InputError, plot


def test_the_fitted_curves_pass_through_the_readings_and_the_designed_ones_do_not(gratings, ax):
    lines = [line for line in plot.grating_fit(gratings, ax, 1).lines if len(line.get_xdata())]
    assert len(lines) == 6
    read = gratings["reading_measured"].values[8:].reshape(4, 2).T
    for state, (measured, fitted, designed) in enumerate((lines[:3], lines[3:])):
        assert np.asarray(measured.get_xdata()) == pytest.approx([1300, 1500, 1700, 1900])
        assert np.asarray(measured.get_ydata()) == pytest.approx(100 * read[state])
        assert np.asarray(fitted.get_ydata()) == pytest.approx(100 * read[state], abs=0.05)
        assert np.abs(designed.get_ydata() - 100 * read[state]).max() > 0.2
    assert ax.get_xlabel() == "wavelength (nm)"
    assert ax.get_legend_handles_labels()[1] == ["measured", "fitted", "designed", "x", "y"]


def test_readings_at_one_wavelength_stand_against_their_orders(gratings, ax):
    assert plot.grating_fit(gratings.isel(reading=[0, 1]), ax).get_xlabel() == "order"


def test_a_grating_that_the_result_lacks_is_refused(gratings, ax):
    with pytest.raises(InputError, match="grating is 2: choose from 0, 1"):
        plot.grating_fit(gratings, ax, 2)


def test_the_readings_are_saved_and_reported(gratings, tmp_path):
    oamlink.write(gratings, tmp_path, workers=1)
    assert len(list(tmp_path.rglob("test_gratings.png"))) == 1
    saved = oamlink.load_result(tmp_path)
    assert saved["reading_polarization"].values.tolist() == [*"xy"] * 8
    assert saved["measurement"].values.tolist() == ["measured: grating 0", "measured: grating 1"]
