"""Files as people save them give the same points as a clean one, or a message that says why not."""

import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualflat.cli.files import sheets
from dualflat.cli.files.layout import read_table

CLEAN = "label,mu,sigma\nété,-0.5,1\nb c,1200.25,2.5\nd,3,0.125\n"
SITES, LABELS = [[-0.5, 1], [1200.25, 2.5], [3, 0.125]], ["été", "b c", "d"]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
READ = "voronoi in.csv --space normal"


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes come first"])
    book.active = book.create_sheet()
    for row in [["Measured in 1995"], [], [None, "Label", "MU", "Sigma"]]:
        book.active.append(row)
    for label, site in zip(LABELS, SITES, strict=True):
        book.active.append([None, label, *site])
    book.save(stream)
    return stream.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1200", "1.200"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title and empty rows": "Vowels, 1995\n\n" + CLEAN.replace("\n", "\n,,\n"),
    "padded and shuffled": " SIGMA , Name ,μ\n 1, été ,−0.5\n2.5 ,b c,1200.25\n.125,d,3e0\n",
    "index column": ",label,mean,sd\n0,été,-0.5,1\n1,b c,1200.25,2.5\n2,d,3,0.125\n",
    "no header": CLEAN.split("\n", 1)[1],
    "comments": "# by hand\n" + CLEAN + "# the end\n",
    "totals": CLEAN + "Total,1202.75,3.625\n",
    "accounting": CLEAN.replace("-0.5", "(0.5)"),
    "workbook": workbook(),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "a true minus sign": CLEAN.replace("-", "−"),
    "units without a space": CLEAN.replace("mu,sigma", "mu(Hz),sigma（Hz）"),
    "units": CLEAN.replace("mu,sigma", "mu (Hz),sigma [Hz]"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "row names from R": CLEAN.removeprefix("label,").replace(",", "\t"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_every_way_of_saving_a_table_gives_the_same_sites(terminal, content):
    found = terminal.json(READ, content)
    assert (found["sites"], found["labels"]) == (SITES, LABELS)


@pytest.mark.parametrize(
    ("options", "content", "sites"),
    [
        ("-s normal", "  0.0   1.0\n 13.0   4.0\n", [[0, 1], [13, 4]]),
        ("-s normal --columns b,1", "a,b,c\n1,2,3\n", [[2, 1]]),
        ("-s normal --given eta", "eta_1,eta_2\n1,5\n", [[1, 2]]),
        ("-s euclidean", "id,y,x\n7,1,2\n8,3,4\n", [[2, 1], [4, 3]]),
        ("-s euclidean", "u,v,w\n1,2,3\n", [[1, 2, 3]]),
        ("-s poisson", "year,rate2,rate1\n2001,1,2\n", [[2, 1]]),
        ("-s poisson --decimal ,", "rate\n1,5\n2,5\n", [[1.5], [2.5]]),
        ("-s categorical", "yes,no,maybe\n20%,30%,50%\n", [[0.2, 0.3, 0.5]]),
        ("-s categorical", "no,yes\n0.25,0.75\n", [[0.25, 0.75]]),
        ("-s categorical:2", "name,1,2\ncoin,0.25,0.75\n", [[0.25, 0.75]]),
        ("-s categorical --observations v", "v\nno\nyes\nyes\nyes\n", [[0.25, 0.75]]),
        ("-s euclidean:2", "y,x,z\n1,2,3\n", [[2, 1]]),
        ("-s normal", "mu;sigma\n1.500e+01;2.000e+00\n", [[15, 2]]),
        ("-s binomial:10", "p\n0.5\n", [[0.5]]),
        ("-s poisson*normal", "mu,sigma,rate\n1,2,3\n", [[3, 1, 2]]),
        ("--potential exp(u)+v^2", "v,u\n1,2\n", [[2, 1]]),
        ("-s normal --observations f --by g", "g,f\na,1\na,\na,3\nb,0\nb,4\n", [[2, 1], [2, 2]]),
    ],
)
def test_columns_are_matched_by_name_or_position(terminal, options, content, sites):
    assert terminal.json(f"voronoi in.csv {options}", content)["sites"] == sites


@given(
    st.lists(st.sampled_from(["a", "été", "São", "€", "°C", "µ", "ß", "É", "½", "–"]), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_labels_survive_every_encoding(tmp_path_factory, labels, encoding):
    path = tmp_path_factory.mktemp("text") / "in.csv"
    path.write_text("label,x\n" + "".join(f"{label},1.5\n" for label in labels), encoding)
    assert read_table(str(path)).cells.column(0) == labels


def test_the_sheet_with_the_named_columns_is_read(terminal):
    book = openpyxl.Workbook()
    book.active.append(["Year", 2026])
    answers = book.create_sheet("Answers")
    for row in ["vote", "no", "yes", "yes", "yes"]:
        answers.append([row])
    book.save("in.csv")
    assert terminal.json("fit in.csv -s categorical --observations vote")["params"] == [
        [0.25, 0.75]
    ]
    assert "sheet 'Sheet'" in terminal.error("fit in.csv -s normal --observations age")


@pytest.mark.parametrize(
    ("heading", "options"), [("weight (kg)", ""), ("weight", "--columns height,weight")]
)
def test_a_measured_weight_does_not_weight_the_rows(terminal, heading, options):
    table = f"height,{heading}\n160,50\n180,90\n"
    found = terminal.json(f"cluster in.csv -s euclidean -k 1 {options}", table)
    assert found["cost"] == pytest.approx(10**2 + 20**2)


def test_standard_input_is_a_table(terminal):
    assert terminal.json("voronoi - -s normal", stdin=GERMAN.encode("cp1252"))["sites"] == SITES


def test_skipped_observations_are_counted(terminal):
    result = terminal.run("fit in.csv -s poisson --observations n", "n,x\n1,a\n,b\nNA,c\n3,d\n")
    assert "Skipped 2 of 4" in result.stderr and result.stdout == "label,rate\nall,2.0\n"


@pytest.mark.parametrize(
    "names",
    [
        ["-3", "2.25", "2.5", "10", "1e3"],
        ["S2", "S10", "a"],
        ["b 9", "b 10.5", "c 1"],
        ["0.125mg", "0.25mg", "0.5mg", "2mg", "10mg"],
    ],
)
def test_numbers_in_the_names_of_groups_sort_by_value(terminal, names):
    table = "g,n\n" + "".join(f"{name},{i}\n" for i, name in [*enumerate(names)][::-1])
    found = terminal.json("fit in.csv -s poisson --observations n --by g", table)
    assert found["labels"] == names and found["params"] == [[i] for i in range(len(names))]


def test_each_column_of_a_wide_table_is_a_group(terminal):
    command = "fit in.csv -s normal --observations Control,Low,High"
    table = "Control,Low,High\n1,10,5\n3,NA,5\n,14,9\n,,9\n"
    assert "drop --by" in terminal.error(f"{command} --by Low", table)
    found = terminal.json(command)
    assert found["labels"] == ["Control", "Low", "High"]
    assert found["params"] == [[2, 1], [12, 2], [7, 2]]
    assert "Choose with --observations" in terminal.error(command.replace("normal", "poisson:2"))
    assert "line 4 (data row 2), column 'Low'" in terminal.error(
        command.replace("normal", "gamma"), table.replace("14", "-1")
    )


def test_merged_cells_name_the_group_of_each_of_their_rows(terminal):
    book = openpyxl.Workbook()
    first, second = datetime(2026, 3, 1), datetime(2026, 3, 2, 9, 30)
    for row in [["Counts"], ["n", "day"], [1, first], [3], [], [5, second], [6], [10]]:
        book.active.append(row)
    for cells in "A1:B1", "B3:B5", "B6:B8":
        book.active.merge_cells(cells)
    book.save("in.csv")
    found = terminal.json(command := "fit in.csv -s poisson --observations n --by day")
    assert found["labels"] == ["2026-03-01", "2026-03-02 09:30:00"]
    assert found["params"] == [[2], [7]]
    book.active["A9"] = 4
    book.save("in.csv")
    assert "line 9 (data row 6), column 'day': the cell is empty" in terminal.error(command)


def test_a_merged_number_is_one_observation_but_a_parameter_of_each_row(terminal):
    book = openpyxl.Workbook()
    for row in [["mu", "sigma"], [1, 2.5], [3], [4], [5, 0.5]]:
        book.active.append(row)
    book.active.merge_cells("B2:B4")
    book.save("in.csv")
    assert terminal.json("fit in.csv -s normal --observations sigma")["params"] == [[1.5, 1]]
    matrix = terminal.json("divergence in.csv -s normal")["matrix"]
    assert matrix[1][2] == pytest.approx(1 / (2 * 2.5**2))


def test_groups_that_look_alike_are_pointed_out(terminal):
    result = terminal.run("fit in.csv -s poisson --observations n --by g", "g,n\nIY,1\niy.,3\n")
    assert "'IY' and 'iy.'" in result.stderr and result.stdout.endswith("IY,1.0\niy.,3.0\n")


@pytest.mark.parametrize("form", ["{},{}", '"{}",{} ,,', "{};{}", "{}  {}"])
def test_a_long_table_is_read_to_the_last_digit(tmp_path, form):
    values = np.random.default_rng(0).normal(size=(9000, 2)) * [1, 1e-9]
    text = "\n".join(form.format(*row) for row in [["a", "b"], *values.tolist()])
    (path := tmp_path / "in.csv").write_text(text.replace(".", "," if ";" in form else "."))
    assert np.array_equal(read_table(str(path)).numbers([1, 0]), values[:, ::-1])
    path.write_text(text + "\n" + form.format(1, "x"))
    with pytest.raises(ValueError, match=r"line 9002 .*, column 'b': 'x'"):
        read_table(str(path)).numbers([0, 1])


def test_a_stray_space_in_the_far_corner_of_a_workbook_changes_nothing(terminal):
    book = openpyxl.Workbook()
    for row in [["x"], [1], [2]]:
        book.active.append(row)
    book.active["XFD1048576"] = " "
    book.save("in.xlsx")
    assert read_table("in.xlsx").numbers([0]).tolist() == [[1], [2]]


def test_a_workbook_keeps_whole_labels_and_its_errors(terminal):
    book = openpyxl.Workbook()
    for row in [["id", "x", "y"], [7, 1, 1], ["two\nlines", 2, "#DIV/0!"]]:
        book.active.append(row)
    book.save("in.csv")
    assert terminal.json("voronoi in.csv -s poisson --columns x")["labels"] == ["7", "two\nlines"]
    assert "line 3 (data row 2), column 'y': '#DIV/0!'" in terminal.error(READ + " --columns x,y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Mu, SD \n0,1\n\n1,-2\n", "line 4 (data row 2), column 'SD': must satisfy sigma >= 0"),
        ("mu,sigma\n0,1\n1,\n", "line 3 (data row 2), column 'sigma': the cell is empty"),
        ("mu,sigma\nNA,NA\n0,1\n", "line 2 (data row 1), column 'mu': 'NA' is not a finite"),
        ("0,oops\n1,2\n3,4\n", "line 1 (data row 1), column '2': 'oops'"),
        ("mu,sigma\n0,1e999\n", "column 'sigma': must be finite"),
        ("label,mu\na,1\n", "no column 'sigma'"),
        ("mu,sigma,Sigma \n0,1,2\n0,1,2\n".replace("sigma", "SIGMA"), "2 columns are named"),
        ("1,2,3\n4,5,6\n", "takes 2 columns"),
        ("mu,sigma\n1,5,2,5\n", "If commas are decimal marks"),
        ('mu,sigma\n"1,200",2\n', "could be 1.2 or 1200"),
        ("mu,sigma,weight\n0,1,2\n", "--additive or --multiplicative"),
        ("mu,sigma,multiplicative\n0,1,2\n1,1,0\n", "line 3 (data row 2): multiplicative"),
        ("mu,sigma\n0,1\n1,0\n", "line 3"),
        ("mu,sigma\n", "no rows"),
        ('mu,sigma,label\n0,1,"a\n1,2,b\n', "line 2 opens a quotation"),
        ('mu,sigma,label\n0,1,"a\nb"\n1,2,"\n', "line 4 opens a quotation"),
        ("mu,sigma\n0,1\n#N/A,#N/A\n2,1\n", "line 3"),
        pytest.param("1," * 250_000 + "1", "line 1 is past the limit", id="wide"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        (b"PK\x03\x04 broken", "not a readable xlsx"),
    ],
)
def test_a_bad_table_gets_a_message_and_leaves_no_file(terminal, content, message):
    assert message in terminal.error(READ + " -o out.png", content)


@pytest.mark.parametrize(
    ("space", "content", "message"),
    [
        ("exponential", "rate\n1\n2\n", "no column 'mean'"),
        ("diagonal-normal", "mu_x,sd_x,mu_y,sd_y\n1,2,3,4\n", "no column 'mu_1'"),
        ("euclidean", "town,u,v\na,inf,1\nb,2,3\nc,4,5\n", "line 2 (data row 1), column 'u'"),
        ("euclidean", "x,y\n1,\n3,\n", "column 'y': the cell is empty"),
        ("euclidean:100000000", "1,2\n", "past the limit"),
    ],
)
def test_a_column_is_not_taken_for_what_it_is_not(terminal, space, content, message):
    assert message in terminal.error(f"voronoi in.csv -s {space}", content)


@pytest.mark.parametrize(("label", "encoding"), [("été", "utf-8-sig"), ("summer", "ascii")])
def test_csv_beyond_ascii_is_marked_as_utf_8(terminal, label, encoding):
    terminal.run("fit in.csv -s poisson --observations n --by g -o out.csv", f"g,n\n{label},2\n")
    expected = f"label,rate\n{label},2.0\n".encode(encoding)
    assert (terminal.folder / "out.csv").read_bytes() == expected


def test_one_column_of_decimal_commas_is_not_taken_for_two(terminal):
    assert "--decimal" in terminal.error("voronoi in.csv -s poisson", "counts\n1,5\n2,5\n")


def test_columns_cannot_make_a_family_past_the_limit(terminal, monkeypatch):
    monkeypatch.setattr("dualflat.cli.catalogue._MOST_SIZE", 3)
    assert "past the limit" in terminal.error("voronoi in.csv -s euclidean", "1,2,3,4\n")


def test_a_file_past_the_limit_is_refused(terminal, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_BYTES", 20)
    assert "limit" in terminal.error(READ, CLEAN)


@given(st.text(',;\t "\n\r#.-e0123xyé%()', max_size=60) | st.binary(max_size=60))
def test_any_bytes_give_a_table_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("fuzz") / "in.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    try:
        table = read_table(str(path))
        assert table.numbers(range(table.width)).shape == (len(table.cells), table.width)
    except ValueError as error:
        assert str(error).startswith(str(path))
