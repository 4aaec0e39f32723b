import inspect
import math
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from oamlink.channels import OpticalPath
from oamlink.core.errors import InputError
from oamlink.core.settings import InputFile, Settings
from oamlink.core.units import UNITS, Angle, Length, LengthOrInfinite, PowerDbm, parse, show


class Beam(Settings):
    waist: Length = Field(1e-3, gt=0, le=1)
    angle: Angle | None = Field(None, lt=1)
    polarization: Literal["x", "y"] = "x"
    start: PowerDbm = Field(0, alias="from")


class Bench(Settings):
    beams: tuple[Beam, ...] = (Beam(),)
    scale: LengthOrInfinite = Field(math.inf, gt=0)
    count: int = Field(1, ge=1)
    gain: float = 1
    table: InputFile | None = None


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        *[(t, "length", 400e-6) for t in ("400µm", "400 μm", "0.4 mm", "0,4 MM", "400 microns")],
        ("4E-4\u00a0metres", "length", 400e-6),
        *[(t, "angle", math.radians(-10)) for t in ("-10°", "−10 deg", "-10 Degrees", "-10º")],
        ("20 µrad", "angle", 20e-6),
        *[(t, "symbol rate", 25e9) for t in ("25 GBd", "25Gbaud", "25000 MBd")],
        ("10 mW", "power", 10),
        ("-24.5 dbm", "power", -24.5),
        ("0", "length", 0),
    ],
)
def test_usual_spellings_give_exactly_the_same_value(text, kind, value):
    assert parse(text, kind) == value


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"beams": [{"wiast": "1 mm"}]}, "beams.0: unknown key 'wiast': did you mean 'waist'"),
        ({"beams": [{"waist": 3}]}, "beams.0.waist: 3 has no unit"),
        ({"beams": [{"from": 0}]}, "beams.0.from: 0 has no unit"),
        ({"beams": [{"waist": "3 deg"}]}, "'deg' in '3 deg' is not a unit of length"),
        ({"beams": [{"waist": "1,550 nm"}]}, "ambiguous"),
        ({"beams": [{"waist": "2 m"}]}, "waist: 2 m is out of range: it must be at most 1 m"),
        ({"beams": [{"angle": "80 deg"}]}, "80 deg is out of range: it must be less than 57.3 deg"),
        ({"beams": [{"waist": "nan m"}]}, "waist: 'nan m' is not a quantity"),
        ({"beams": [{"waist": "inf"}]}, "finite"),
        ({"beams": [{"polarization": "z"}]}, "polarization: 'z' will not do.*'x' or 'y'"),
        ({"gain": math.nan}, "gain: nan will not do.*finite"),
        ({"count": True}, "'count' is not a switch"),
        ({"count": 1, "Count": 2}, "given twice"),
        ({"beams": 3}, "beams: 3 will not do: give a list"),
        ({"table": "absent.csv"}, "table: there is no file 'absent.csv'"),
    ],
)
def test_a_fault_is_named_with_its_key_and_remedy(data, message):
    with pytest.raises(InputError, match=message):
        Bench.from_dict(data)


def test_constructors_take_si_values_and_raise_plain_errors():
    assert Beam(waist=4e-4, start=3) == Beam(waist="400 um", **{"from": "3 dBm"})
    with pytest.raises(InputError, match=r"^waist: -1 m is out of range"):
        Beam(waist=-1.0)


def test_settings_show_their_keys_in_help_and_only_the_given_ones_in_repr():
    keys = inspect.signature(Beam).parameters
    assert [(key.name, key.default) for key in keys.values()][:2] == [
        ("waist", "1 mm"),
        ("angle", None),
    ]
    assert "distance : length, in m\n    From lens to lens" in OpticalPath.__doc__
    bench = Bench(beams=[Beam(start=3, angle=None)]).replace({"count": 1})
    assert repr(bench) == "Bench(beams=(Beam(start='3 dBm'),), count=1)"
    assert eval(repr(bench)) == bench


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "t.csv").write_text("1")
    text = 'Table = "t.csv"\r\nbeams = [{ waist = "400µm", Polarisation = "Y" }]\r\n'
    (tmp_path / "b.toml").write_bytes(text.encode("utf-8-sig"))
    expected = Bench(table=tmp_path / "t.csv", beams=[Beam(waist=4e-4, polarization="y")])
    assert Bench.read_toml(tmp_path / "b.toml") == expected


def test_replace_validates_and_leaves_the_original():
    bench = Bench()
    assert bench.replace({"beams.0.waist": "2 mm"}).beams[0].waist == 2e-3
    assert bench.beams[0].waist == 1e-3
    for key, message in [
        ("beams.1.waist", "0 to 0"),
        ("count.x", "not a table"),
        ("scale", "unit"),
    ]:
        with pytest.raises(InputError, match=message):
            bench.replace({key: 2}, needs_units=True)
    assert bench.replace({"scale": 2}).scale == 2


def test_replace_remembers_which_keys_were_given():
    bench = Bench(count=1).replace({"beams.0.polarization": "x"}).replace({"gain": 2})
    assert all(map(bench.was_given, ["count", "gain", "beams.0.polarization"]))
    assert not any(map(bench.was_given, ["scale", "table", "beams.0.waist"]))
    assert not bench.replace({"count": None}).was_given("count")


@given(st.floats(1e-12, 1), st.floats(-1, 0.99), st.floats(-200, 200))
def test_settings_survive_a_file_exactly(waist, angle, power):
    bench = Bench(beams=[Beam(waist=waist, angle=angle, start=power)])
    assert Bench.from_dict(bench.to_dict()) == bench


@given(st.floats(1e-9, 1e9), st.sampled_from(sorted(UNITS)))
def test_a_shown_quantity_reads_back(value, kind):
    assert parse(show(value, kind, digits=9), kind) == pytest.approx(value, rel=1e-8)


@given(st.text("0123456789.,eE+- mµ°dBW\n", max_size=12), st.sampled_from(sorted(UNITS)))
def test_any_text_is_a_finite_value_or_a_clear_refusal(text, kind):
    try:
        assert math.isfinite(parse(text, kind))
    except InputError as error:
        assert len(str(error)) > 20


def test_a_quantity_with_few_digits_has_no_exponent():
    assert show(8.6712e-6, "length", digits=3) == "8670 nm"
