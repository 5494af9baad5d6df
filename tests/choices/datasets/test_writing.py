import csv
import datetime
import itertools
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import anyorder as ao
from tests.support.data import row, rows, texts
from tests.support.layouts import workbook

AWKWARD = [
    "=",
    "+",
    "-",
    "@",
    "'",
    '"',
    ",",
    ";",
    "\t",
    "\r",
    "\n",
    " ",
    "|",
    "[",
    "]",
    "1",
    "A",
    "_x000D_",
    "\x07",
]
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.lists(st.sampled_from(AWKWARD)).map(
    "".join
)
TEXT = ANY.filter(str.strip)
MARK = st.none() | st.booleans()
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "=A1&'x'"]


@st.composite
def decisions(draw):
    ids = draw(st.lists(TEXT, min_size=2, max_size=4, unique=True))
    options = [ao.Option(name, draw(st.just(name) | TEXT), draw(MARK)) for name in ids]
    return ao.Decision(
        draw(TEXT),
        draw(ANY),
        ao.Criterion(draw(TEXT), draw(TEXT), options, draw(MARK)),
        draw(st.none() | st.sampled_from([option.id for option in options])),
        draw(st.none() | TEXT),
        draw(
            st.dictionaries(
                ANY | st.sampled_from(["id", "answer"]), st.none() | st.integers() | ANY, max_size=2
            )
        ),
    )


@pytest.mark.filterwarnings("ignore:.*were read as one quoted row")
@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "xlsx", "parquet", "csv.gz"])
@given(written=st.lists(decisions(), min_size=1, max_size=3))
@pytest.mark.slow
def test_what_is_written_reads_back(tmp_path_factory, suffix, written):
    path = tmp_path_factory.getbasetemp() / f"round trip.{suffix}"
    ao.write_decisions(written, path)
    assert ao.load_decisions(path) == written


def test_the_apostrophe_before_a_formula_is_taken_off_again(tmp_path):
    states = ["".join(marks) for size in range(5) for marks in itertools.product("'=-1 x", repeat=size)]
    ao.write_decisions([row(["x", "y"], state=state) for state in states], tmp_path / "out.csv")
    assert [each.state for each in ao.load_decisions(tmp_path / "out.csv")] == states


def test_no_cell_becomes_a_formula(tmp_path):
    for name in ("out.csv", "out.xlsx"):
        ao.write_decisions([row([*FORMULAS, "-5"], name="=id")], tmp_path / name)
    [_, cells] = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert [cell for cell in cells if cell.lstrip()[:1] in tuple("=+-@")] == ["-5"]
    kinds = {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2] if cell.value}
    assert kinds == {"s"}


def test_quotations_in_other_peoples_tables_are_left_alone(load):
    assert texts(load("question,A,B\nWhich operator?,'+','-1'\n")[0]) == ("'+'", "'-1'")


def test_a_workbook_as_excel_itself_stores_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["question", "A", "B", "C"])
        sheet.write_row(3, 1, ["Q", "two\r\nlines"])
        sheet.write_rich_string(3, 3, "10", book.add_format({"font_script": 1}), "2")
        sheet.write_formula(3, 4, "=1+1", None, 2)
    assert texts(ao.load_decisions(tmp_path / "book.xlsx")[0]) == ("two\r\nlines", "10^2", "2")


def test_excel_cells_read_as_they_are_shown(load):
    cells = {
        "7": 7.0,
        "TRUE": True,
        "0.3": 0.1 + 0.2,
        "007": (7, "000"),
        "1.50": (1.5, "0.00"),
        "12.5%": (0.125, "0.0%"),
        "$1,200": (1200, '"$"#,##0'),
        "1/2": (0.5, "# ?/?"),
        "2-Jan": (datetime.date(2026, 1, 2), "d-mmm"),
    }
    header = ["question", *(f"option {k + 1}" for k in range(len(cells)))]
    assert texts(load(workbook([header, ["Q", *cells.values()]]))[0]) == tuple(cells)
    with pytest.warns(ao.AnyOrderWarning, match="row 2 has a date"):
        load(workbook([header, ["Q", "x", (datetime.date(2026, 1, 2), "mm-dd-yy")]]))
    with pytest.raises(ao.DataError, match="row 2: the formula '=1\\+1' has no stored result"):
        load(workbook([header, ["Q", "x", "y", "=1+1"]]))


@pytest.mark.parametrize(
    ("suffix", "bad", "message"),
    [
        *[
            (suffix, replace(rows(1)[0], meta={"path": Path()}), "cannot be written")
            for suffix in ("jsonl", "csv")
        ],
        ("csv", row(["x", "y\0"]), "zero character"),
        ("xlsx", row(["x", "y" * 40_000]), "too long for a cell"),
    ],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix, bad, message):
    ao.write_decisions(rows(1), tmp_path / f"out.{suffix}")
    with pytest.raises(ao.DataError, match=message):
        ao.write_decisions([*rows(2), bad], tmp_path / f"out.{suffix}")
    assert [ao.load_decisions(path) for path in tmp_path.iterdir()] == [rows(1)]
