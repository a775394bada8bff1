"""Files that invite a wrong fit or a wrong prediction give the right one, or name the cause."""

import lzma
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import jaxreg
from jaxreg.errors import DataError, LimitError

EUROPEAN = "area;price\n850;85,5\n1.200;120,1\n1.750;174,8\n2.400;240,3\n990;99,2\n"
HOMES = "area,rooms,price\n52,2,160\n71,3,251\n64,3,189\n90,4,302\n83,3,240\n"
WITH_UNITS = "Sales of May\n" + HOMES.replace("price\n", "price\nm2,count,EUR\n")
TOY = pd.DataFrame({"x": [1.5, 2.5, 4, 7, 3], "y": [3.1, 4.9, 8.2, 13.8, 6.3]})
TOY_R_SQUARED = 0.998099
RANDOM = np.random.default_rng(5)
NOISE = RANDOM.normal(size=(3, 2000))


@pytest.fixture
def save(tmp_path):
    def run(text, name="data.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return run


def r_squared(data, **options):
    return pytest.approx(jaxreg.fit(data, **options).to_dict()["r_squared"], abs=1e-6)


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (EUROPEAN, "area;town\n1.500;A\n2.000;B\n"),
        (EUROPEAN, "area\n1.500\n2.000\n"),
        (EUROPEAN, "area,town\n1500.0,A\n2000.0,B\n"),
        (EUROPEAN.translate(str.maketrans(";.,", "\t,.")), "area\ttown\n1,500\tA\n2,000\tB\n"),
    ],
)
def test_new_rows_are_read_in_the_fitted_format(save, fitted, new):
    predictions = jaxreg.fit(save(fitted)).predict(save(new, "new.csv"))
    np.testing.assert_allclose(predictions, [150.17, 200.12], atol=0.005)


@pytest.mark.parametrize(("fitted", "new"), [("{}", "{}%"), ("${}", "{} €"), ("{}%", "0.{}")])
def test_new_rows_in_another_unit_are_refused(save, fitted, new):
    result = jaxreg.fit(save("x,y\n" + "".join(f"{fitted.format(v)},{v}\n" for v in (1, 5, 2))))
    with pytest.raises(DataError, match="Write both alike"):
        result.predict(save(f"x,g\n{new.format(3)},a\n", "new.csv"))


@pytest.mark.parametrize(
    ("fitted", "options", "above"),
    [
        (HOMES, {}, "area,rooms\nunknown,tbd\n"),
        (HOMES, {}, "For sale, in June\narea,rooms\n60,\n"),
        (HOMES, {}, "area,rooms\n\n"),
        (HOMES, {}, "NA,NA\n"),
        (HOMES, {}, ",\n"),
        (HOMES.split("\n", 1)[1], {}, "?,?\n"),
        (WITH_UNITS, {}, "area,rooms\nm2,count\nunknown,tbd\n"),
        (WITH_UNITS, {"skip_rows": 1}, "area,rooms\nunknown,tbd\n"),
    ],
)
def test_no_prediction_moves_to_another_row(save, fitted, options, above):
    result = jaxreg.fit(save(fitted), **options)
    predictions = result.predict(save(above + "60,2\n75,3\n", "new.csv"))
    np.testing.assert_allclose(predictions, [np.nan, 172.852, 235.022], atol=1e-3)


def test_units_that_the_fitted_file_lacked_are_not_a_new_row(save):
    with pytest.raises(DataError, match="Remove a row of units"):
        jaxreg.fit(save(HOMES)).predict(save("area,rooms\nm2,\n60,2\n", "new.csv"))


@pytest.mark.parametrize(
    ("fitted", "options", "first"),
    [(WITH_UNITS, {"skip_rows": 1}, "80,4"), (HOMES.split("\n", 1)[1], {}, "unknown,tbd")],
)
def test_a_new_row_never_passes_for_a_title_or_a_header(save, fitted, options, first):
    result = jaxreg.fit(save(fitted), **options)
    with pytest.raises(DataError, match="Add a header"):
        result.predict(save(f"{first}\n60,2\n75,3\n", "new.csv"))


@pytest.mark.parametrize("n_rows", [200, 2000])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("start", "step"), [(1.7e15, 1), (1.7e15, 0.02), (1.7e9, 1e-6)])
def test_timestamps_fit_as_the_times_since_their_start(save, n_rows, stream, start, step):
    ticks, z, noise = NOISE[:, :n_rows]
    stamps = start + (np.round(150 * step * ticks) if start > 1e12 else 150 * step * ticks)
    frame = pd.DataFrame({"t": stamps, "z": z, "y": ticks + z + noise})
    design = np.c_[np.ones(n_rows), stamps - start, z]
    expected = design @ np.linalg.lstsq(design, frame["y"])[0]
    result = jaxreg.fit(save(frame.to_csv(index=False)), stream=stream)
    np.testing.assert_allclose(result.predict(frame), expected, atol=1e-10)
    assert result.to_dict()["mse"] == pytest.approx(np.mean((expected - frame["y"]) ** 2))


@pytest.mark.parametrize("n_groups", [3, 12])
@pytest.mark.parametrize("stream", [False, True])
def test_without_an_intercept_each_group_has_its_mean(save, n_groups, stream):
    groups = [f"g{i % n_groups:02}" for i in range(60)]
    frame = pd.DataFrame({"g": groups, "y": 10 + NOISE[0, :60]})
    result = jaxreg.fit(save(frame.to_csv(index=False)), intercept=False, stream=stream)
    means = frame.groupby("g")["y"].mean()
    assert result.coefficients == pytest.approx(means.add_prefix("g=").to_dict())
    np.testing.assert_allclose(result.predict(frame), means[groups])


@pytest.mark.parametrize("columns", [["g", "h"], ["one", "g"]])
def test_without_an_intercept_the_constant_is_spanned_once(columns):
    frame = pd.DataFrame({"one": 1.0, "g": list("abc") * 4, "h": list("pq") * 6})[columns]
    through_origin, usual = (jaxreg.fit(frame, NOISE[0, :12], intercept=i) for i in (False, True))
    assert through_origin.rank == len(through_origin.names)
    np.testing.assert_allclose(through_origin.predict(frame), usual.predict(frame))


@pytest.mark.parametrize("form", ["parquet", "feather", "arrow"])
def test_a_saved_frame_keeps_its_index_and_categories(tmp_path, form):
    plant = pd.Categorical([10, 20, 30] * 10)
    frame = pd.DataFrame({"x": NOISE[0, :30], "plant": plant, "y": NOISE[1, :30]})
    frame.index = pd.MultiIndex.from_arrays([NOISE[2, :30], range(30)], names=["key", None])
    data = pa.table(frame) if form == "arrow" else tmp_path / "data"
    if form != "arrow":
        getattr(frame, f"to_{form}")(data)
    for options in ({}, {"target": -1}, {"drop": "key"}):
        found = jaxreg.fit(data, **options).coefficients
        assert found == pytest.approx(jaxreg.fit(frame).coefficients)
    assert jaxreg.fit(data, keep="key").names[-1] == "key"


@pytest.mark.parametrize("mark", ["#", "%", "//"])
def test_a_comment_mark_names_no_column(save, mark):
    rows = "".join(f" 2001 {m:3} {m / 12:7.4f} {NOISE[0, m]:6.2f}\n" for m in range(1, 13))
    for labels in (" date level st.dev", "          date  level of May"):
        with pytest.raises(DataError, match="No column 'level'"):
            jaxreg.fit(save(f"{mark}{labels}\n{rows}"), target="level")
    result = jaxreg.fit(save(f"{mark} year month part level\n{rows}"), target="level")
    assert result.names == ("intercept", "year", "month", "part")


def test_a_hash_above_row_numbers_is_their_name(save):
    assert jaxreg.fit(save("# x y\n1 2.5 3\n2 1.5 4\n3 7 1\n")).names == ("intercept", "x")


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"ridge": 0.1}])
@pytest.mark.parametrize(
    ("mark", "level", "count"),
    [(-200, 15, 3), (-9999, 15, 1), (99.9, 15, 1), (-1, 60, 5), (-200, 900, 5), (1e20, 15, 1)],
)
def test_a_number_like_a_missing_mark_is_named_with_advice(save, mark, level, count, options):
    frame = pd.DataFrame({"x": (level * (1 + NOISE[0, :99] / 4)).round(1), "y": NOISE[1, :99]})
    frame.loc[: count - 1, "x"] = mark
    path = save(frame.to_csv(index=False))
    advised = jaxreg.fit(path, **options).warnings[0].partition("--missing=")[2].rstrip(".")
    assert jaxreg.fit(path, missing=advised).rows == 99 - count


@pytest.mark.parametrize(
    "values",
    [[-1, 0, 1], [-1, 1], [99, 199, 499, 999], range(-100, 100), range(1, 10), [-2, 1e20, 5e20]],
)
def test_ordinary_numbers_are_not_taken_for_marks(values):
    warnings = jaxreg.fit(np.resize(values, 400), NOISE[0, :400]).warnings
    assert not any("--missing" in warning for warning in warnings)


def test_every_array_of_an_npz_file_is_used_or_named(tmp_path):
    x, y, weights = NOISE[0, :9], NOISE[1, :9], np.arange(1.0, 10)
    np.savez(path := tmp_path / "data.npz", X=x, y=y, sample_weight=weights, groups=x)
    result = jaxreg.fit(path)
    assert result.weights[0] == pytest.approx(np.polyfit(x, y, 1, w=weights**0.5)[0])
    assert "Left out groups" in result.notes[0]
    np.savez(path, X=np.c_[x, weights], target=y)
    with pytest.raises(DataError, match="holds target, and no y"):
        jaxreg.fit(path)


def test_a_hidden_sheet_is_read_only_on_request(tmp_path):
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    for row in NOISE.T[:40].tolist():
        book.active.append(row)
    book.active = book.create_sheet("Shown")
    for row in [["x", "y"], *TOY.values.tolist()]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert r_squared(path) == TOY_R_SQUARED
    assert jaxreg.fit(path, sheet="Sheet").rows == 40


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("examined", [2**22, 2**10])
def test_a_late_accent_loses_nothing(save, monkeypatch, encoding, examined):
    monkeypatch.setattr("jaxreg.data.text._DETECTED_BYTES", examined)
    frame = pd.DataFrame({"g": ["a", "b"] * 3000 + ["Müller", "Möller"] * 2})
    frame["y"] = np.resize(NOISE, len(frame))
    result = jaxreg.fit(save(frame.to_csv(index=False).encode(encoding)))
    assert result.rank == 4
    assert result.to_dict()["mse"] == pytest.approx(jaxreg.fit(frame).to_dict()["mse"])


@pytest.mark.parametrize(
    "cells",
    [
        [" $-   ", '" $1,200.00 "', " $(310.50)", " $45.00 "],
        ["$0.00", '"$1,200.00"', "($310.50)", "$45.00"],
        [" -   ", '" 1,200.00 "', " (310.50)", " 45.00 "],
        ["- €", "1200 €", "-310.5 €", "45"],
        ["0", "1200*", "-310.5†", "45"],
    ],
)
def test_accounts_and_footnote_marks_are_numbers(save, cells):
    text = "x,y\n" + "".join(f"{cell},{i * i}.5\n" for i, cell in enumerate(cells))
    assert jaxreg.fit(save(text)).dataset.x[:, 0].tolist() == [0, 1200, -310.5, 45]


def test_a_dash_is_zero_only_in_accounts(save):
    text = 'x,y\n1,{}\n4," 1,200.00 "\n2, 5.00 \n3, 7.00 \n'
    assert [jaxreg.fit(save(text.format(dash))).rows for dash in (" -   ", "-")] == [4, 3]


def test_a_row_of_column_numbers_is_not_negative_data(save):
    assert jaxreg.fit(save(HOMES.replace("price\n", "price\n(1),(2),(3)\n"))).rows == 5
    with pytest.raises(DataError, match=r"Row 3, column 'area', holds '\(1\)'"):
        jaxreg.fit(save(HOMES.replace("71", "(1)")))


def test_prose_is_not_the_header(save):
    text = """Hill station
Height: 120 metres, opened in the year 1990, moved once
A * marks an estimate and --- a gap.
 yyyy  mm  tmax  rain
           degC    mm
 2001   1   7.1  60.2
 2001   2   8.0   ---
 2001   3  10.4* 48.0
 2002   4  13.2  41.5
 2002   5  16.9  52.3*
 2002   6  19.8  39.9
 2003   7  22.1  35.0  Provisional
"""
    assert r_squared(save(text), target="tmax") == 0.989673
    four_words = text.replace("A * marks an estimate and --- a gap.", "Stars mark an estimate")
    assert r_squared(save(four_words), target="tmax") == 0.989673


@pytest.mark.parametrize("header", ["x,y", ",y"])
def test_a_second_table_is_named_with_advice_that_works(save, header):
    path = save(f"{header}\n1.5,3.1\n2.5,4.9\n4,8.2\n,\nSouth,\n{header}\n7,13.8\n3,6.3\n")
    with pytest.raises(DataError, match=r"Row 7.*second table") as caught:
        jaxreg.fit(path)
    assert r_squared(path, missing=str(caught.value).split("'")[-2]) == TOY_R_SQUARED


@pytest.mark.parametrize("form", ["dta", "new.dta", "zip", "xz", "arrows", "arff"])
def test_other_formats_are_read(tmp_path, form):
    path, text = tmp_path / f"data.{form}", TOY.to_csv(index=False)
    if form.endswith("dta"):
        TOY.to_stata(path, write_index=False, version=114 if form == "dta" else 118)
    elif form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("toy.csv", text)
    elif form == "arrows":
        with pa.ipc.new_stream(str(path), pa.table(TOY).schema) as stream:
            stream.write(pa.table(TOY))
    else:
        arff = "% toy\n@RELATION toy\n@attribute x real\n@attribute y real\n@data" + text[3:]
        path.write_bytes(lzma.compress(text.encode()) if form == "xz" else arff.encode())
    assert r_squared(path, target="y") == TOY_R_SQUARED


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"FEA1" + bytes(20), "a", "Feather 1"),
        (b"$FL2@(#) SPSS", "a", "SPSS"),
        (b"SQLite format 3" + bytes(90), "a", "sqlite"),
        (lzma.compress(HOMES.encode()), "a.csv", "Unpack it"),
        (lzma.compress(HOMES.encode())[:-30], "a.xz", "cannot be read"),
        (b"<stata_dta><header>", "a", "cannot be read"),
        (
            b"@relation a\n@attribute x real\n@attribute y real\n@data\n1,2\n2,5,3\n",
            "a",
            "row 2 has",
        ),
        (b"@relation a\n@attribute s string\n@data\nx\n", "a", "cannot be read"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_not_read_is_named(save, content, name, message):
    with pytest.raises(DataError, match=message):
        jaxreg.fit(save(content, name))


@pytest.mark.parametrize("ridge", [0.0, 0.1])
def test_streaming_a_wide_file_takes_no_square_of_its_columns(save, ridge):
    table = RANDOM.normal(size=(6, 1501)).round(2)
    path = save("\n".join(",".join(map(str, row)) for row in table))
    tracemalloc.start()
    result = jaxreg.fit(path, stream=True, ridge=ridge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1500**2
    np.testing.assert_allclose(result.weights, jaxreg.fit(table, ridge=ridge).weights, atol=1e-13)


@pytest.mark.parametrize(
    ("name", "degree"), [("features=100001", 1), ("targets=100001", 1), ("features=4000", 30)]
)
def test_built_in_problems_keep_to_the_limit_on_features(name, degree):
    with pytest.raises(LimitError, match="100,000"):
        jaxreg.fit(f"synthetic:rows=2,{name}", degree=degree)
