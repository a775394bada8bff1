"""Each column gets the role that a careful person would give it, and the user can overrule it."""

from datetime import date

import numpy as np
import pytest

from jaxreg.errors import DataError, LimitError


def with_column(name, cells):
    rows = [f"{cell},{(7 * i) % 11}.5,{(3 * i) % 7}" for i, cell in enumerate(cells)]
    return "\n".join([f"{name},x,y", *rows])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", range(5)),
        ("Id", range(1, 6)),
        ("customer_id", [907, 112, 907, 455, 300]),
        ("PassengerId", [9, 3, 5, 1, 2]),
        ("Serial No.", [1, 2, 4, 5, 6]),
        ("plot", range(1, 31)),
        ("Kunden-Nr", range(10001, 10031)),
        ("who", ["Ann", "Bo", "Cy", "Di", "Ed"]),
        ("when", ["2024-01-05", "2024-01-06"] * 3),
        ("when", ["5/1/2024 9:30", "6/1/2024 9:30"] * 3),
        ("when", ["5 Jan 2024", "6 Feb 2024"] * 3),
        ("when", [20240105, 20240211] * 3),
        ("remark", ["", "", "redo", "", ""]),
    ],
)
def test_row_numbers_names_and_dates_are_left_out_with_a_note(read, name, cells):
    dataset = read(with_column(name, cells))
    assert dataset.feature_names == ("x",)
    assert len(dataset.y) == len(cells)
    assert any(f"Left out {name}" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("t", range(1, 31)),
        ("year", range(1990, 2020)),
        ("dose", range(1, 9)),
        ("humid", [5, 3, 8]),
        ("index", [5, 3, 8]),
        ("s", [10, 20, 40]),
        ("stamp", [4155915305 + 200 * i for i in range(10)]),
    ],
)
def test_variables_that_resemble_row_numbers_stay(read, name, cells):
    assert read(with_column(name, cells)).x[:, 0].tolist() == list(cells)


def test_keep_overrules_the_guess(read):
    assert read(with_column("id", [1, 2, 3]), keep="id").x[:, 0].tolist() == [1, 2, 3]
    dates = read(with_column("on", ["1970-01-02", "1970-02-01 12:00"]), keep="on")
    assert dates.x[:, 0].tolist() == [1, 31.5]
    with pytest.raises(DataError, match="2024-01-31"):
        read(with_column("on", ["01/02/2024", "02/02/2024"]), keep="on")


def test_text_becomes_indicators_of_the_levels_in_complete_rows(read):
    dataset = read("g,x,y\nb,1,2\n a ,5,3\nc,2,4\nd,,5\nb,7,1\nNone,3,3\n")
    assert dataset.feature_names == ("g=a", "g=b", "g=c", "x")
    assert dataset.indicators == (True, True, True, False)
    assert dataset.x[:, :3].tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("count", [1, 2, 8, 9, 12])
def test_indicators_match_an_identity_matrix(read, count):
    codes = np.arange(60) * 7 % count
    dataset = read(with_column("g", codes), categorical="g")
    np.testing.assert_array_equal(dataset.x[:, :-1], np.eye(count)[codes][:, 1:])


def test_minus_beside_plus_is_a_level(read):
    assert read(with_column("g", "-+-+--")).x[:, 0].tolist() == [1, 0, 1, 0, 1, 1]


def test_usual_marks_can_be_switched_off(read):
    assert len(read(with_column("g", ["NA", "EU"] * 2), usual_missing=False).y) == 4


def test_levels_that_differ_in_case_need_a_decision(read):
    text = with_column("g", ["AA", "Aa", "AA", "aa"])
    with pytest.raises(DataError, match=r"'AA' \(row 2\) and 'Aa' \(row 3\)"):
        read(text)
    assert read(text, categorical="g").feature_names == ("g=Aa", "g=aa", "x")


def test_too_many_levels_are_refused(read):
    with pytest.raises(LimitError, match="10,000"):
        read(with_column("g", range(10_001)), categorical="g")


def test_roles_go_by_name_or_position(read):
    dataset = read(
        "a,B c,w,d,e\n1,2,3,4,5\n6,7,0,9,1\n2,4,5,8,3\n",
        target=["b_c", 0],
        drop="-1",
        row_weights="w",
    )
    assert dataset.target_names == ("B c", "a")
    assert dataset.y.tolist() == [[2, 1], [4, 2]]
    assert dataset.x.tolist() == [[4], [8]]
    assert dataset.row_weights.tolist() == [3, 5]


def test_repeated_names_are_numbered(read):
    assert read("a,a,a.1,y\n1,2,3,4\n").feature_names == ("a", "a.2", "a.1")


def test_a_target_of_two_labels_is_zero_and_one(read):
    assert read("x,y\n1,yes\n5,no\n2,yes\n").y.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": "z"}, "No column 'z'.*one of: x, w, g"),
        ({"drop": 3}, "No column 3.*0 to 2"),
        ({"target": "x", "drop": "x"}, "both --drop and --target"),
        ({}, "'g', is not numeric.*x, w"),
        ({"target": "x", "row_weights": "w"}, "Row 3 has weight -1"),
    ],
)
def test_impossible_roles_are_named(read, keywords, message):
    with pytest.raises(DataError, match=message):
        read("x,w,g\n1,1,a\n5,-1,b\n2,1,c\n4,1,a\n", **keywords)


@pytest.mark.parametrize(
    "spelling",
    ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d-%b-%Y", "%B %d %Y", "%m/%d/%Y 12:00 AM"],
)
def test_dates_in_any_sure_spelling_count_as_days(read, spelling):
    days = [date(2024, 2, 7), date(2023, 10, 24), date(2024, 2, 29), date(1999, 12, 1)]
    dataset = read(with_column("on", [day.strftime(spelling) for day in days]), keep="on")
    assert dataset.x[:, 0].tolist() == [(day - date(1970, 1, 1)).days for day in days]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024", "05/06/2024"],
        ["13/02/2024", "03/14/2024", "05/06/2024"],
        ["13.02.24", "14.02.24", "15.02.24"],
        ["2024-01-12", "2024-13-01", "2024-01-14"],
        ["13/02/2024", "01/01/0001", "14/02/2024"],
        ["01.02.2024", "02/03/2024", "04/05/2024"],
        ["Jan 5 10:00 pm-0500", "Jan 6 10:00 pm-1000", "Jan 7 10:00 pm-0500"],
        ["7 Feb", "8 Feb", "9 Mar"],
    ],
)
def test_dates_in_doubt_are_refused(read, cells):
    with pytest.raises(DataError, match="in doubt"):
        read(with_column("on", cells), keep="on")


def test_a_date_with_its_year_first_settles_no_other_order(read):
    sure = read(with_column("on", ["2024-01-31", "2024/02/15", "2024-03-01"]), keep="on")
    assert not any("first in" in note for note in sure.notes)
    with pytest.raises(DataError, match="in doubt"):
        read(with_column("on", ["2024-01-31", "02/03/2024", "04/05/2024"]), keep="on")
