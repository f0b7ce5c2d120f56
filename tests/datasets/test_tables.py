import csv
import gzip
import io
import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quorum.core.errors import QuorumError
from quorum.io import tables
from quorum.io.tables import read_table

HEADER = ["item_id", "text"]
ROWS = [["007", "NA"], ["2", "null"], ["1.10", 'Größe, "zwei";\n\tZeilen'], ["4", "=1+"], ["5", ""]]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(objects):
    pq.write_table(pa.Table.from_pylist(objects), content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content, required=HEADER, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, required, **options)

    return read


SAME_TABLE = {
    "plain.csv": delimited([HEADER, *ROWS]),
    "semicolons.csv": delimited([HEADER, *ROWS], ";"),
    "hint.csv": "sep=;\n" + delimited([HEADER, *ROWS], ";"),
    "pipes.txt": delimited([HEADER, *ROWS], "|"),
    "tabs.tsv": delimited([HEADER, *ROWS], "\t"),
    "mac.tsv": "Title\r" + delimited([HEADER, *ROWS], "\t").replace("\r\n", "\r"),
    "quoted.tsv": delimited([HEADER, *ROWS], "\t", quoting=csv.QUOTE_ALL),
    "BOM.CSV": "\ufeff" + delimited([[" Item ID", "TEXT "], *ROWS]),
    "title.csv": delimited([["Results, final"], ["text", "draft"], [], HEADER, ["", ""], *ROWS]),
    "index.csv": delimited([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "packed.csv.gz": gzip.compress(delimited([HEADER, *ROWS]).encode()),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "array.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "pandas.json": json.dumps({k: dict(enumerate(o[k] for o in OBJECTS)) for k in HEADER}),
    "table.parquet": parquet(OBJECTS),
    "book.xlsx": workbook(notes=[["Read me"]], data=[["Title"], [], HEADER, *ROWS]),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_way_of_saving_a_table_gives_the_same_cells(read, name):
    assert [row.cells for row in read(name, SAME_TABLE[name]).rows] == OBJECTS


@given(
    texts=st.lists(st.text('aß ,;|"\t\n\0\u2028\\{['), min_size=1),
    separator=st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_delimited_file(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("any") / "table.csv"
    path.write_bytes(delimited([HEADER, *enumerate(texts)], separator).encode())
    assert [row["text"] for row in read_table(path, HEADER).rows] == texts


def test_quotation_marks_are_text_in_a_tsv_written_without_quoting(read):
    texts = ['"Stop," he said', '"Go on', 'and on"', '"Whole."']
    content = "item_id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert [row["text"] for row in read("raw.tsv", content).rows] == texts


def test_a_comma_is_text_in_a_table_of_one_column(read):
    assert read("one.csv", "text\nYes, please\n", ["text"]).rows[0]["text"] == "Yes, please"


def test_rows_know_the_line_on_which_they_start(read):
    table = read("t.csv", 'Title\nitem_id,text\n1,"two\nlines"\n\n2,x\n')
    assert [row.line for row in table.rows] == [3, 6]
    assert table.rows[1].where.endswith("t.csv, line 6")


def test_json_values_become_the_text_that_was_typed(read):
    line = '{"item_id": 1.10, "text": true, "none": null, "list": [0.5, "é"]}'
    cells = {"item_id": "1.10", "text": "true", "none": "", "list": '[0.5, "é"]'}
    assert read("t.jsonl", line).rows[0].cells == cells


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("t.jsonl", {"errors": [{"text": "teh"}, {"text": "adn"}]}),
        ("t.json", {"errors": [{"span": "teh"}]}),
        ("t.json", {"choices": [{"text": "other"}]}),
    ],
)
def test_a_lone_row_that_holds_a_list_is_one_row(read, name, more):
    [row] = read(name, json.dumps(OBJECTS[0] | more)).rows
    assert (row["item_id"], row["text"]) == ("007", "NA")


def test_a_lone_line_whose_cells_are_all_objects_is_one_row(read):
    line = {"item_id": {"en": 1, "de": 2}, "text": {"en": "Hi", "de": "Hallo"}}
    assert len(read("t.jsonl", json.dumps(line)).rows) == 1


def test_excel_numbers_and_dates_read_as_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (HEADER, [7, datetime(2026, 5, 9)], [8.0, 2.5]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    rows = read_table(tmp_path / "t.xlsx", HEADER).rows
    assert [list(row.cells.values()) for row in rows] == [["007", "2026-05-09"], ["8", "2.5"]]


def test_a_mapped_column_wins_over_one_with_the_usual_name(read):
    table = read("t.csv", "id,text,body\n1,no,yes", columns={"item_id": "ID", "text": "Body"})
    assert (table.rows[0]["item_id"], table.rows[0]["text"]) == ("1", "yes")


def test_a_table_is_read_from_a_uri(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(SAME_TABLE["packed.csv.gz"])
    assert len(read_table((tmp_path / "t.csv.gz").as_uri(), HEADER).rows) == len(ROWS)


BAD_TABLES = {
    "columns.csv": ("item_id,body\n1,x", "no column 'text'; it has 'item_id', 'body'"),
    "shifted.csv": ("item_id,text\n1,x\n2,a, b", "line 3: 3 cells under 2 columns"),
    "short.csv": ("item_id,text\n1,x\n2", "line 3: text is missing"),
    "open.csv": ('item_id,text\n1,"x\n2,y', "line 2: a quoted cell does not end"),
    "twice.csv": ("item_id,text,text\n1,x,y", "two columns are 'text'"),
    "case.csv": ("item_id,text,Text\n1,x,y", "two columns have the same name"),
    "header.csv": ("item_id,text\n", "has no rows"),
    "empty.csv": ("\n", "is empty"),
    "numbers.json": ("[1]", "entry 1: not an object"),
    "cut.parquet": (parquet(OBJECTS)[:-9], "not a whole Parquet"),
    "cut.xlsx": (b"PK", "not an Excel workbook"),
    "old.xls": (b"", "Save the table as .xlsx"),
    "sheets.xlsx": (workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), "'a' and 'b' both hold"),
}


@pytest.mark.parametrize("name", BAD_TABLES)
def test_a_bad_table_is_refused_with_its_cause(read, name):
    content, message = BAD_TABLES[name]
    with pytest.raises(QuorumError, match=message) as error:
        read(name, content)
    assert name in str(error.value)


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 4)
    with pytest.raises(QuorumError, match="Split it"):
        read("t.csv", SAME_TABLE["plain.csv"])


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_table_past_the_limit_is_refused_before_its_rows_are_built(tmp_path, monkeypatch, kind):
    rows, path = [{"id": str(n), "text": "two\nlines"} for n in range(6)], tmp_path / f"t.{kind}"
    frame = pa.Table.from_pylist(rows).to_pandas()
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(path),
        "xlsx": lambda: frame.to_excel(path, index=False),
    }[kind]()

    def limit(count):
        monkeypatch.setattr("quorum.io.delimited.MAX_ROWS", count)
        monkeypatch.setattr("quorum.io.formats.MAX_ROWS", count)
        monkeypatch.setattr("quorum.io.workbooks.MAX_CELLS", 2 * (count + 1))

    limit(6)
    assert len(tables.read_table(path, ["id"]).rows) == 6
    limit(4)
    monkeypatch.setattr(openpyxl, "load_workbook", None)
    with pytest.raises(QuorumError, match="has more than"):
        tables.read_table(path, ["id"])
