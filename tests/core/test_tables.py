import csv
import gzip
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core import tables
from tocsin.core.errors import TocsinError
from tocsin.core.tables import find_column, numbers, optional_column, read_table, sheet, write_csv

CLEAN = "name,size,share\nalpha,1200,0.5\nbeta,7,-1.25\n"
WANTED = {"name": ["alpha", "beta"], "size": [1200, 7], "share": [0.5, -1.25]}


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n") + ",,,\n\n",
        "sep=|\n" + CLEAN.replace(",", "|"),
        "Sizes, by name\n\n" + CLEAN,
        "Report,,\nExported,2026-03-03,\n,,\n" + CLEAN,
        "# from, the, lab\n" + CLEAN,
        CLEAN + "Total,1207,-0.75\n",
        "name,size,share\nalpha,1200,0.5\nname,size,share\nbeta,7,-1.25",
        "name;size;share\nalpha;1.200;0,5\nbeta;7;-1,25\n",
        "name;size;share\nalpha;1\u00a0200;0,5\nbeta;7;\u22121,25\n",
        '"name","size","share"\n"alpha","1,200","0.5"\n"beta", "7","-1.25"\n',
        '{"name":"alpha","size":1200,"share":0.5}\n\n{"share":-1.25,"name":"beta","size":7}\n',
        '[\n {"name":"alpha","size":1200,"share":0.5},\n {"name":"beta","size":7,"share":-1.25}\n]',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    frame = read(content)
    assert frame.to_dict(as_series=False) == WANTED
    assert frame.dtypes == [pl.String, pl.Int64, pl.Float64]


def test_parquet_is_flattened_and_can_be_had_as_text(read):
    data = io.BytesIO()
    pl.DataFrame({"a": [{"b": 1}], "c": [[1, 2]]}).write_parquet(data)
    assert read(gzip.compress(data.getvalue())).row(0, named=True) == {"a.b": 1, "c": [1, 2]}
    assert read(data.getvalue(), text=True).row(0) == ("1", "[1, 2]")


@pytest.mark.parametrize(
    ("content", "columns", "height"),
    [
        ("0,0.5,1\n2,3,0\n", ["0", "1", "2"], 2),
        ("0,1,2\n2.5,3,0\n", ["0", "1", "2"], 1),
        ("1.5,yes\n2.5,no\n", ["0", "1"], 2),
        ("ham\thello, you\nspam\twin\nham\tbye\n", ["0", "1"], 3),
        ("from,to\na,b\nb,c\n", ["from", "to"], 2),
        (",x\n0,5\n1,6\n", ["0", "x"], 2),
        ("# x,y\n1,2\n", ["x", "y"], 1),
        ("only\n1\n2\n", ["only"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_a_header_is_told_from_data(read, content, columns, height):
    frame = read(content)
    assert (frame.columns, frame.height) == (columns, height)


def test_the_caller_can_settle_the_header(read):
    assert read("a,b\nc,d\n", header=False).height == 2
    assert read("1,2\n3,4\n", header=True).columns == ["1", "2"]


def test_stray_quotes_in_tab_separated_prose_stay(read):
    texts = ['"Hi" she said', '"never closed', "plain", 'closed here"', '"whole"']
    assert read("".join(f"ham\t{text}\n" for text in texts))["1"].to_list() == texts


def test_codes_keep_their_zeros_and_markers_are_missing(read):
    frame = read("code,x\n007,NA\n12,3\n")
    assert frame.rows() == [("007", None), ("12", 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n,,\n", "empty"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("a,b\n1,2\n\xe9,3\n".encode("latin-1"), "line 3: this is not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip data is cut short"),
        (b"PAR1 and no more", "Parquet"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "line 4: found 3 cells in '3,4,5'; expected 2"),
        ('a,b\n1,"open\n2,3\n', "line 2: a quotation mark is never closed"),
        ('{"a":1}\n{"a":\n', "line 2: not valid JSON"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_place(read, content, message):
    with pytest.raises(TocsinError, match=message):
        read(content)


def test_the_size_limit_holds_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(TocsinError, match="limit"):
        read(gzip.compress(b"1,2\n" * 1000))


def test_columns_are_found_by_name_or_number():
    frame = pl.DataFrame({"Src IP": [1], "label": [2]})
    assert [find_column(frame, key) for key in ("SRC_IP", 1, "-2", "0")] == [
        "Src IP",
        "label",
        "Src IP",
        "Src IP",
    ]
    assert optional_column(frame, "class", "Label") == "label"
    assert optional_column(frame, "class") is None
    with pytest.raises(TocsinError, match=r"a\.csv: unknown column 'lable'; did you mean 'label'"):
        find_column(frame, "lable", file="a.csv")
    with pytest.raises(TocsinError, match="from 0 to 1"):
        find_column(frame, 2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "two"], "row 2: found 'two'"),
        (["1,5", "2,25", "x"], "row 3: found 'x'"),
        (["1", None], "row 2: found no value"),
        ([1.0, float("inf")], "row 2: found inf"),
        (["7", "1,234"], "row 2: found '1,234'; the comma could mark decimals or thousands"),
    ],
)
def test_numbers_names_the_first_bad_cell(cells, message):
    with pytest.raises(TocsinError, match=message):
        numbers(pl.DataFrame({"x": cells}), "x", file="a.csv")


def test_numbers_may_be_missing_on_request():
    found = numbers(pl.DataFrame({"x": ["1,5", None]}), "x", missing=True)
    np.testing.assert_array_equal(found, [1.5, np.nan])


def test_formulas_stay_text_in_a_spreadsheet_and_read_back(tmp_path):
    frame = pl.DataFrame({"=h": ["=1+1", "@a", "-x", "'=b", "it's"], "n": [-1, 2, 3, 4, 5]})
    write_csv(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[:3] == ["'=h,n", "'=1+1,-1", "'@a,2"]
    assert read_table(tmp_path / "a.csv").equals(frame)


CELL = st.text('ab,;"\n é', max_size=6).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(read, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("p", "q", "r"), *rows])
    assert read(text.getvalue(), header=True, text=True).rows() == rows


@pytest.mark.parametrize(
    ("name", "shape"),
    [("spambase.data.gz", (4601, 58)), ("SMSSpamCollection.tsv.gz", (5574, 2)), ("clamp.csv.gz", (5210, 70))],
)
def test_public_data_sets(shared, name, shape):
    assert read_table(shared / "classifiers" / name).shape == shape


@pytest.mark.parametrize(
    "texts",
    [
        ["curl/7.0", *(f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/{n}.0" for n in range(99))],
        [f"wget host{n}; sh payload{n}" for n in range(30)],
        [f"cat file{n} | sh" for n in range(30)],
        [f"sid={n};user=u{n}" for n in range(30)],
        ["Hello, is this yours?", "Pay now, today, or else", "ok"] * 5,
    ],
)
def test_one_column_of_text_may_hold_separators(tmp_path, texts):
    (tmp_path / "t.csv").write_text("\n".join(["text", *texts]))
    assert read_table(tmp_path / "t.csv").to_dict(as_series=False) == {"text": texts}


def test_a_row_of_empty_cells_can_keep_its_place(tmp_path):
    (tmp_path / "t.csv").write_text(",\na,b\n1,2\n,\n\n3,4\n,\n")
    assert read_table(tmp_path / "t.csv").rows() == [(1, 2), (3, 4)]
    assert read_table(tmp_path / "t.csv", keep_empty=True).rows() == [(1, 2), (None, None), (3, 4)]


@pytest.mark.parametrize(
    ("line", "count", "limit"), [(b"a,b\n", 6_000_000, "lines"), (b"," * 999 + b"\n", 51_000, "cells")]
)
def test_a_small_gzip_of_a_huge_table_is_refused(tmp_path, line, count, limit):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(line * count, 1))
    with pytest.raises(TocsinError, match=f"limit of [0-9,]+ {limit}"):
        read_table(tmp_path / "t.csv.gz")


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ('5" disk,6" disk', ('5" disk', '6" disk')),
        ('"x"y"z",b', ('"x"y"z"', "b")),
        (' "a, b" ,""', ("a, b", None)),
        ('\t"a"\xa0,b', ("a", "b")),
        ('"",b', (None, "b")),
        ('a,b,, ,""', ("a", "b")),
        ("x^,\0", ("x^", "\0")),  # which starts like a zlib stream
    ],
)
def test_rows_that_polars_alone_would_refuse_or_misread(read, row, cells):
    assert read(f"p,q\n{row}\n{row}\nc,d\n", header=True).rows() == [cells, cells, ("c", "d")]


def test_a_value_far_beyond_the_last_column_is_not_lost(read):
    with pytest.raises(TocsinError, match=r"line 304: found 5 cells in '3,4,,,5'"):
        read('a,b\n"x,\ny",2\n' + "1,2,\n" * 300 + "3,4,,,5\n")


@pytest.mark.parametrize("keep_empty", [False, True])
@pytest.mark.parametrize(
    "late",
    [
        *("a,2,0.5", "a,2.5,1", "a,007,1", "a,NA,1", "a,x,1", "a,99999999999999999999,1", "a,2", "a,2,3,"),
        *(" a ,2,1", "'=a,2,1", '"a,\n""b",2,1', '"a"b"c",2,1', 'a,"1,200",1', '"",2,1', "", ",,", "p,q,r"),
        "Total,300,150",
    ],
)
def test_an_odd_row_reads_the_same_far_down_a_file(read, monkeypatch, late, keep_empty):
    content = "p,q,r\n" + "a,1,0.5\n" * 300 + late + "\n"
    quick = read(content, keep_empty=keep_empty)
    monkeypatch.setattr(sheet, "HEAD_LINES", 1000)
    careful = read(content, keep_empty=keep_empty)
    assert (quick.schema, quick.rows()) == (careful.schema, careful.rows())
