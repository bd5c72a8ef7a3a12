"""Tables as people save them read like the clean table, or get a message naming the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits

from diffint.loading import load, read

X = np.random.default_rng(0).normal(size=(30, 4))
FRAME = pd.DataFrame(X, columns=list("abcd"))
CLEAN = FRAME.to_csv(index=False)
BARE = FRAME.to_csv(index=False, header=False)
LABELS = np.arange(30) % 3
IDS = np.random.default_rng(1).permutation(1000)[:30]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="points.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def with_cell(text, line, column, cell):
    rows = [row.split(",") for row in text.splitlines()]
    rows[line - 1][column] = cell
    return "".join(",".join(row) + "\n" for row in rows)


SAME = {
    "header": CLEAN,
    "no header": BARE,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "# " + CLEAN.replace(",", "  "),
    "padding": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "decimal commas, no header": FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "byte-order mark": "\ufeff" + BARE,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "title": "Run 7, second attempt\n\n" + CLEAN,
    "padded title": "Measurements,,,\nYear,2024,,\n,,,\n" + CLEAN,
    "title, no header": "Measurements\n" + BARE,
    "units": CLEAN.replace("\n", "\nm,m,s,s\n", 1),
    "typeset minus": CLEAN.replace("-", "−"),
    "pandas index": FRAME.to_csv(),
    "pandas index, twice": FRAME.rename_axis("Unnamed: 0").set_index(IDS).to_csv(),
    "pandas index, no header": FRAME.to_csv(header=False),
    "pandas defaults": pd.DataFrame(X).to_csv(),
    "numbered header": pd.DataFrame(X).to_csv(index=False),
    "numbered header and label": pd.DataFrame(X).assign(label=LABELS).to_csv(index=False),
    "R row names": FRAME.set_index(IDS).to_csv(index_label=False),
    "id and label": FRAME.assign(SampleID=IDS, Label=LABELS).to_csv(index=False),
    "text": FRAME.assign(kind="a; b", day="01.02.2024", ok=True).to_csv(index=False),
    "text, no header": FRAME.assign(kind="setosa").to_csv(index=False, header=False),
}


@pytest.mark.parametrize("form", SAME)
def test_reads_like_the_clean_table(saved, form):
    np.testing.assert_array_equal(load(saved(SAME[form])), X)


REFUSED = {
    "empty cell": (with_cell(CLEAN, 5, 2, ""), "missing at line 5, column 'c'"),
    "NA after blanks": ("\n\n" + with_cell(CLEAN, 9, 0, "NA"), "missing at line 11, column 'a'"),
    "gap in a first row": (with_cell(BARE, 1, 0, ""), "missing at line 1, column 'c1'"),
    "first row all NA": ("NA,NA,NA,NA\n" + BARE, "missing at line 1"),
    "typo in a first row": (with_cell(BARE, 1, 1, "1.2x"), "'1.2x' at line 1, column 'c2'"),
    "infinity": (with_cell(CLEAN, 3, 1, "inf"), "'inf' at line 3, column 'b'"),
    "per cent": (BARE.replace("\n", "%\n"), "%' at line 1, column 'c4'"),
    "cut off": (CLEAN[:-45], "line 31.*cut off"),
    "long row": ("Title\n" + with_cell(CLEAN, 7, 0, "1,2"), "line 8 has more than 4 cells"),
    "totals": (CLEAN + ",".join(map(str, X.sum(0))), "line 32 holds the totals"),
    "header or point": ("0,1\n0.5,0.8\n0.9,0.1\n", "line 1 .* header or the first point"),
    "thousands or decimals": ("a\tb\n1,234\t5\n2,500\t7\n", "'1,234' on line 2"),
    "mixed marks": ("a;b\n1,5;2,5\n1.234;0,5\n", "'1.234' at line 3"),
    "bare decimal commas": (CLEAN.replace(".", ","), "header has 4 cells but the rows have 8"),
    "unnamed labels": (FRAME.assign(y=LABELS).to_csv(index=False), "'y' could be.*'a:d'.*'a:y'"),
    "unnamed ids": (FRAME.set_index(IDS).to_csv(header=False), "'c1' could be.*'c2:c5'"),
    "one column or two": ("x\n1,5\n2,25\n0,1\n", "line 2 could be two numbers"),
    "header alone": ("a,b,c\n", "no rows of numbers"),
    "blank": ("\n \n", "no rows of numbers"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_names_the_file_and_the_cause(saved, form):
    text, message = REFUSED[form]
    with pytest.raises(ValueError, match=f"points.csv: .*{message}"):
        load(saved(text))


def test_other_encodings_are_refused_with_the_fix(saved):
    with pytest.raises(ValueError, match="CSV UTF-8"):
        load(saved(CLEAN, encoding="utf-16"))


def test_a_label_among_unnamed_pixels_is_noticed(saved):
    digits = load_digits()
    pixels = pd.DataFrame(digits.data.astype(int))
    for header in (True, False):
        path = saved(pixels.to_csv(index=False, header=header))
        np.testing.assert_array_equal(load(path), digits.data)
    path = saved(pixels.assign(y=digits.target).to_csv(index=False, header=False))
    with pytest.raises(ValueError, match="'c65' could be"):
        load(path)
    np.testing.assert_array_equal(load(path, "c1:c64"), digits.data)


def test_says_which_columns_were_used(saved, caplog):
    path = saved(FRAME.assign(**{"refractive index": X[:, 0], "id": IDS}).to_csv(index=False))
    assert read(path).used == (*"abcd", "refractive index")
    load(path)
    assert "5 of 6 columns" in caplog.text
    assert "Left out 'id'" in caplog.text


def test_the_user_chooses_columns(saved):
    path = saved(with_cell(FRAME.assign(id=IDS).to_csv(index=False), 4, 0, ""))
    expected = np.column_stack([IDS, X[:, 1:]])
    np.testing.assert_array_equal(load(path, "id, b:d"), expected)
    np.testing.assert_array_equal(load(path, ["id", "b", "c", "d"]), expected)
    for columns in ("z", "d:b", "b,b", [], [0, 1]):
        with pytest.raises(ValueError, match="columns must"):
            load(path, columns)


@settings(max_examples=40)
@given(
    arrays(float, (6, 3), elements=st.floats(-1e9, 1e9), unique=True),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
    st.booleans(),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, values, marks, header):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    frame = pd.DataFrame(values, columns=["c1", "c2", "c3"])
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_array_equal(load(path, "c1:c3"), values)


@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_totals_are_found_in_a_rounded_export_and_nowhere_else(saved, decimals):
    def export(x):
        return saved(pd.DataFrame(x).add_prefix("x").round(decimals).to_csv(index=False))

    for seed in range(20):
        x = np.random.default_rng(seed).normal(size=(400, 4))
        with pytest.raises(ValueError, match="line 402 holds the totals"):
            load(export(np.vstack([x, x.sum(0)])))
        for plain in (x, x - x.mean(0), x[:12, :1]):
            assert load(export(plain)).shape == plain.shape
