import numpy as np
import pytest

from divcheck.io import ReadOptions, read_tables

DATA = "date,loss,alae\n2024-01-01,1.5,2\n2024-01-02,3.5,4\n"


@pytest.fixture
def read(tmp_path):
    def from_texts(*texts, **options):
        paths = [tmp_path / f"{at}.csv" for at in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return read_tables(paths, ReadOptions(**options))

    return from_texts


@pytest.mark.parametrize(
    ("other", "options"),
    [
        (" ALAE , Loss\n2,1.5\n4,3.5\n", {}),
        ("1.5,2\n3.5,4\n", {}),
        ("V1,V2\n1.5,2\n3.5,4\n", {}),
        ("# alae loss\n2 1.5\n4 3.5\n", {}),
        ("# alae loss\n# EUR kEUR\n2 1.5\n4 3.5\n", {}),
        ("net,gross\nalae,loss\n2,1.5\n4,3.5\n", {}),
        ("# my data\n1.5 2\n3.5 4\n", {}),
        ("u,v\n1.5,2\n3.5,4\n", {"by_position": True}),
        ("z,alae,loss\n0,2,1.5\n0,4,3.5\n", {"columns": ["loss", "ALAE"]}),
        ("1.5,2\n3.5,4\n", {"columns": ["loss", "alae"]}),
        ("7,8\nloss,alae\n1.5,2\n3.5,4\n", {"skip_rows": 1, "layout_of": "1.csv"}),
    ],
)
def test_columns_line_up(read, other, options):
    for table in read(DATA, other, DATA, **options):
        assert table.points.tolist() == [[1.5, 2], [3.5, 4]]
        assert table.columns == ("loss", "alae")


@pytest.mark.parametrize("model", ["alae\n2\n4\n", "sample\n2\n4\n", "2\n4\n", "1.5,2\n3.5,4\n"])
def test_one_chosen_column_against_a_model_file(read, model):
    for table in read(model, DATA, columns=["alae"]):
        assert (table.points.tolist(), table.columns) == ([[2], [4]], ("alae",))


def test_single_columns_pair_whatever_their_names(read):
    model, data = read("sample\n1\n", "date,loss\n2024-01-01,2\n")
    assert (model.points, data.points) == (1, 2)
    assert "took 'loss' as 'sample'" in data.notes


def test_positions_choose_columns(read):
    assert read("1.5,2,3\n", columns=["3", "1"])[0].points.tolist() == [[3, 1.5]]


def test_weights_may_be_in_one_file_only(read):
    model, data = read("W,loss\n3,1.5\n0,2\n", "loss\n7\n", weights="w")
    assert (model.points.tolist(), model.weights.tolist()) == ([[1.5], [2]], [3, 0])
    assert data.weights is None


def test_dropped_rows_take_their_dates_and_weights_along(read):
    text = "date,a,w\n2024-01-01,,1\n2024-01-02,5,2\n"
    (table,) = read(text, weights="w", drop_bad_rows=True)
    assert (table.points, table.weights, table.dates) == (5, 2, np.datetime64("2024-01-02"))
    assert any("dropped 1 of 2 rows" in note for note in table.notes)


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ("loss\n1\n", {}, "dimensions differ.*columns=\\['loss'\\]"),
        ("1.5,2,3\n", {}, "dimensions differ"),
        ("u,v\n1,2\n", {}, "names differ.*by_position=True"),
        ("alae,v\n1,2\n", {}, "names differ"),
        ("alae\n1\n", {"columns": ["loss"]}, "1.csv has no column 'loss'"),
        (DATA, {"columns": ["los"]}, "no column 'los'; its columns are 'date', 'loss', 'alae'"),
        (DATA, {"columns": ["date"]}, "line 2: 'date' holds no numbers"),
        (DATA, {"columns": ["loss", "LOSS"]}, "twice"),
        ("loss,loss\n1,2\n", {"columns": ["loss"]}, "2 columns named 'loss'"),
        (DATA, {"weights": "w"}, "no column 'w'"),
        (DATA, {"weights": "loss", "columns": ["loss"]}, "weights cannot also"),
        ("loss,alae,w\n1,2,1\n1,2,-1\n", {"weights": "w"}, "line 3: '-1' .* negative weight"),
        ("loss,alae,w\n1,2,0\n", {"weights": "w"}, "all zero"),
        (DATA, {"layout_of": "9.csv"}, "none of the files"),
    ],
)
def test_what_cannot_be_matched_is_refused(read, other, options, message):
    with pytest.raises(ValueError, match=message):
        read(DATA, other, **options)
