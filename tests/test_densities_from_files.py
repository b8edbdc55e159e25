"""Densities read from arrays, tables and pictures, and their resampling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from wgf.errors import InputError
from wgf.problem.columns import HEAD, read_columns
from wgf.problem.densities import File, Samples
from wgf.problem.grid import Grid

LINE = Grid(x=(0, 4), cells=4)
SQUARE = Grid(x=(0, 4), y=(0, 4), cells=4)


def cells(path, grid):
    return np.exp(File(path).log_cells(grid))


@pytest.fixture
def npy(tmp_path):
    def save(values):
        np.save(tmp_path / "values.npy", values)
        return tmp_path / "values.npy"

    return save


@pytest.fixture
def csv(tmp_path):
    def save(content):
        text = content if isinstance(content, str) else "\n".join(",".join(map(str, row)) for row in content)
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return save


def test_array_on_the_same_grid_is_kept(npy):
    values = np.arange(20).reshape(4, 5)
    assert_allclose(cells(npy(values), Grid(x=(0, 4), y=(0, 5), cells=(4, 5))), values / 190)


@pytest.mark.parametrize("boundary", ["no-flux", "periodic"])
@pytest.mark.parametrize("ratio", [0.37, 2.3])
def test_resampling_is_second_order(npy, boundary, ratio):
    def exact(grid):
        x, y = grid.mesh
        values = np.exp(np.sin(2 * np.pi * x) + np.cos(np.pi * y + 1))
        return values / grid.integrate(values)

    errors = []
    for n in (100, 200):
        source, grid = (Grid((0, 1), (0, 2), cells=(k, 2 * k), boundary=boundary) for k in (round(n * ratio), n))
        errors.append(grid.integrate(abs(cells(npy(exact(source)), grid) - exact(grid))))
    assert errors[1] < 1e-3 and np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.15)


def test_thin_lines_and_small_values_survive_a_coarser_grid(npy):
    values = np.full(4000, 1e-200)
    values[[123, 2777]] = 1, 3
    assert_allclose(cells(npy(values), LINE), [0.25, 250e-200, 0.75, 250e-200])


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1\n1.5,2.5\n2.5,0\n3.5,1.5",
        "\ufeffx,density\r\n0.5,1\r\n1.5,2.5\r\n\r\n2.5,0\r\n3.5,1.5\r\n,\r\n",
        "Run 3, measured in 2024\n\nx (µm);q\n0,5;1\n1,5;2,5\n2,5;0\n3,5;1,5\n",
        "x\tq\n3,5\t1,5\n0,5\t1\n2,5\t0\n1,5\t2,5\n",
        "# x q\n  5.0e-01   1\n 1.5 2.5\n# a note\n2.5 0\n3.5 1.5\n",
        '"x","q"\n"0,5","1"\n"1,5","2,5"\n"2,5","0"\n"3,5","1,5"\n',
        "x,note,q\n0.5,first try,1\n1.5,,2.5\n2.5,ok,0\n3.5,ok,1.5\n",
        ",x,q\n0,0.5,1\n1,1.5,2.5\n2,2.5,0\n7,3.5,1.5\n",
        '"","z","q"\n"1",0.5,1\n"2",1.5,2.5\n"3",2.5,0\n"4",3.5,1.5\n',
        "q,x\n1/nm,nm\n1,0.5\n2.5,1.5\n0,2.5\n1.5,3.5\n",
        "q (1 / nm)  x [nm]\n1 0.5\n2.5 1.5\n0 2.5\n1.5 3.5\n",
        "# a x table of q\n0.5 1\n1.5 2.5\n2.5 0\n3.5 1.5\n",
        "0.5,1 # the first of 4\n1.5,2.5\n2.5,0  # 1 2\n3.5,1.5\n",
        "5.0D-01 1\n1.5D+00 2.5\n2.5d0 0\n3.5 1.5\n",
        "when,x,q\n" + "".join(f"2024-01-01 10:00,{row}\n" for row in ("0.5,1", "1.5,2.5", "2.5,0", "3.5,1.5")),
        ",q,x,\n,1, 0.5,\n,2.5, 1.5,\n,0, 2.5,\n,1.5, 3.5,\n",
    ],
)
def test_table_as_people_save_it(csv, text):
    assert_allclose(cells(csv(text), LINE), [0.2, 0.5, 0, 0.3])


def test_2d_table_in_any_order_of_rows_and_columns(csv):
    rows = [(y, x, x + 2 * y) for x in (0, 1, 4) for y in (0, 2.5, 3, 4)]
    x, y = SQUARE.mesh
    shuffled = np.random.default_rng(0).permutation(rows)
    assert_allclose(cells(csv([("y", "x", "q"), *shuffled]), SQUARE), (x + 2 * y) / 96)


def test_units_in_a_header_do_not_shift_its_names(csv):
    assert read_columns(csv("x (nm)  y (nm)  U (kT)\n1 2 3\n4 5 6\n")).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_whole_coordinates_under_an_empty_heading_are_no_index(csv):
    assert read_columns(csv(",y,U\n0,0,3\n0,1,4\n")).tolist() == [[0, 0, 3], [0, 1, 4]]
    assert read_columns(csv(",q\n0,3\n1,4\n")).tolist() == [[0, 3], [1, 4]]


@pytest.mark.parametrize("separator", [",", "  ", "\t"])
def test_a_long_table_is_read_as_a_short_one_is(csv, separator):
    points = np.random.default_rng(0).normal(size=(HEAD + 50, 2))
    lines = [separator.join(map(str, row)) for row in [("y", "x"), *points]]
    for end in ([], ["", "# done"]):
        assert_array_equal(read_columns(csv("\n".join(lines + end))), points[:, ::-1])
    for bad in ("1", f"1{separator}nan"):
        with pytest.raises(InputError, match=f"line {HEAD + 52}, column"):
            read_columns(csv("\n".join([*lines, bad])))
    with pytest.raises(InputError, match=f"line {HEAD + 1}, column"):
        read_columns(csv("\n".join(lines[:HEAD] + ["1"] * 5)))


def test_a_file_has_one_name_from_any_folder(csv, tmp_path):
    path = csv("0,1\n1,1")
    (tmp_path / "other").mkdir()
    assert File(tmp_path / "other" / ".." / path.name).describe() == {"file": str(path)}


def test_table_keeps_its_own_coordinates(csv):
    path = csv([(x + 0.5, 1) for x in range(2, 10)])
    assert_allclose(cells(path, LINE), [0, 0, 0.5, 0.5])
    empty, cut = File(path).remarks(LINE)
    assert "zero in the rest" in empty and "75%" in cut


@pytest.mark.parametrize("x", [np.arange(-2, 2, 0.125), np.linspace(-2, 2, 33), np.linspace(0, 4, 33)])
def test_table_of_one_period_wraps(csv, x):
    grid, path = Grid(x=(0, 4), cells=100, boundary="periodic"), csv(np.c_[x, 2 + np.sin(np.pi * x / 2)])
    assert_allclose(cells(path, grid), (2 + np.sin(np.pi * grid.x / 2)) / 8, atol=1e-3)
    assert File(path).remarks(grid) == []


@pytest.mark.parametrize("kind", ["grey", "16-bit", "transparent", "turned"])
def test_picture_is_upright_and_dark_is_dense(tmp_path, kind):
    ink = np.zeros((4, 4), np.uint8)
    ink[0, 0], ink[3, 1] = 255, 85
    exif = Image.Exif()
    exif[0x0112] = 6 if kind == "turned" else 1
    pixels = {
        "grey": 255 - ink,
        "16-bit": (255 - ink).astype(np.uint16) * 257,
        "transparent": np.dstack([0 * ink] * 3 + [ink]),
        "turned": np.rot90(255 - ink),
    }
    Image.fromarray(pixels[kind]).save(tmp_path / "ink.png", exif=exif)
    expected = np.zeros((4, 4))
    expected[0, 3], expected[1, 0] = 0.75, 0.25
    assert_allclose(cells(tmp_path / "ink.png", SQUARE), expected)


def test_samples_from_files(npy, csv):
    points = np.random.default_rng(0).uniform(0, 4, (30, 2))
    for path in (npy(points), csv([("x", "y"), *points])):
        assert_array_equal(Samples(path).log_cells(SQUARE), Samples(points).log_cells(SQUARE))


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("", "no row of numbers"),
        ("x,q\n0,1\n1,n/a\n2,1", "line 3, column 2: 'n/a'"),
        ("x,q\n0,l\n1,1\n2,1", "line 2, column 2: 'l'"),
        ("x,q\n#DIV/0!,1\n1,1\n2,1", "line 2, column 1"),
        ("0,1\n1,\n2,1", "line 2, column 2: a number is missing"),
        ("0,1\n1,1\n2,nan", "line 3"),
        ("0,1\n1,-1\n2,1", "negative at x = 1"),
        ("0,1\n1,1\n1,2", "2 rows for x = 1"),
        ("0,0\n1,0", "no mass"),
        ("0;1,234\n1;2,500", "line 1: the comma in '1,234'"),
        ("0.5;12,5\n1.5;2", "line 1: the comma"),
        ("1\n2\n3", "1 column"),
        ("0,0,1\n0,1,1\n1,0,1", "a row for every pair"),
        ("0,0,1\n0,1,1\n1,0,1\n1,1,1", "domain is 1D"),
        ("0,1", "at least two"),
    ],
)
def test_message_for_a_table(csv, text, clue):
    with pytest.raises(InputError, match=clue) as error:
        cells(csv(text), LINE)
    assert error.value.key == ("file",)


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a.png", "a.xlsx"])
@pytest.mark.parametrize("content", [b"", b"something else"])
def test_message_for_a_damaged_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"cannot read {name}"):
        cells(tmp_path / name, LINE)


def test_message_for_a_missing_or_pickled_array(npy, tmp_path):
    with pytest.raises(InputError, match="no file"):
        File(tmp_path / "absent.npy")
    with pytest.raises(InputError, match="objects"):
        cells(npy(np.array([{}, {}])), LINE)


@pytest.mark.parametrize("head", ["x\nnone", "position\nn/a", "position\n#DIV/0!", "position\n0.2x"])
def test_a_bad_row_below_a_lone_header_is_not_taken_for_a_title(tmp_path, head):
    (tmp_path / "s.csv").write_text(f"{head}\n0.5\n0.1\n0.3\n")
    with pytest.raises(InputError, match="line 2"):
        Samples(tmp_path / "s.csv").log_cells(Grid((0, 1), cells=8))
