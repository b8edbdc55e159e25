"""Movies show each snapshot where it belongs, and spoil no file."""

import re
import shutil
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageSequence

import wgf
from wgf.frontend.cli import main
from wgf.frontend.plots import movies, named_curves
from wgf.frontend.plots.scene import Scene

LINE = wgf.Grid(x=(-6, 6), cells=60)
PLANE = wgf.Grid(x=(-6, 6), y=(-5, 5), cells=(40, 30))
BLUE, GREY = (0, 114, 178), (140, 140, 140)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flow(grid=LINE, times=(0.1, 0.5, 1), initial=None, divergence="reverse-kl", **options):
    energy = wgf.FDivergence(divergence, wgf.Gaussian([0] * grid.ndim, 1))
    return wgf.solve(energy, initial or wgf.Gaussian([3, -2][: grid.ndim], 0.5), grid, times, **options)


def frames(path):
    with Image.open(path) as movie:
        return np.array([np.asarray(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(movie)])


def scene(*results):
    return Scene(named_curves(results, None), np.unique(np.concatenate([result.t for result in results])))


def colour_at(stage, frame, point):
    x, y = stage.ax.transData.transform(point)
    picture = stage.picture(frame)
    return picture.getpixel((round(x), picture.height - round(y)))


def command(line):
    return CliRunner().invoke(main, line.split())


@pytest.mark.parametrize("method", [None, wgf.Particles(count=500, seed=1)], ids=["grid", "particles"])
@pytest.mark.parametrize("grid", [LINE, PLANE], ids=["1D", "2D"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_gif_holds_each_picture_and_does_not_flicker(grid, method, count, monkeypatch):
    pictures, draw = {}, Scene.picture
    monkeypatch.setattr(Scene, "picture", lambda self, frame: pictures.setdefault(frame, draw(self, frame)))
    shown = frames(wgf.animate([flow(grid, method=method), flow(grid, divergence="pearson")][:count], "a.gif"))
    drawn = np.array([np.asarray(pictures[frame], int) for frame in range(4)])
    assert shown.shape == drawn.shape and abs(shown - drawn).max() < 40 and abs(shown - drawn).mean() < 1.5
    assert (shown[(drawn == 255).all(-1)] == 255).all()
    still = (np.diff(drawn, axis=0) == 0).all(-1)
    assert not np.diff(shown, axis=0)[still].any() and not still.all((1, 2)).any()


def test_a_curve_is_drawn_where_its_snapshot_is_and_leaves_no_trace():
    result = flow()
    stage, peak = scene(result), (result.x[44], result.density[0][44])
    np.testing.assert_allclose(colour_at(stage, 0, peak), BLUE, atol=60)
    assert colour_at(stage, 3, peak) == (255, 255, 255)


def test_a_map_is_upright_and_has_its_obstacle():
    stage = scene(flow(PLANE.changed(obstacle="x < -4 and y > 3")))
    assert sum(colour_at(stage, 0, (3, -2))) < 300
    assert min(sum(colour_at(stage, 0, point)) for point in ((3, 2), (-3, -2), (-5, -4))) > 740
    assert colour_at(stage, 0, (-5, 4)) == GREY


def test_a_point_start_does_not_flatten_the_rest():
    times = np.linspace(0, 1, 101)
    line = flow(LINE.changed(cells=600), times, wgf.Point(1))
    assert line.density[10].max() < scene(line).ax.get_ylim()[1] < 6 * line.density[-1].max()
    plane = flow(PLANE.changed(cells=120), times, wgf.Point([0, 0]))
    assert sum(colour_at(scene(plane), 100, (0, 0))) < 600


def test_results_with_other_times_show_their_latest_snapshots():
    early, late = flow(times=[0.1, 0.3]), flow(times=[0.1 * 3, 1], divergence="pearson")
    assert len(frames(wgf.animate([early, late, flow(times="steady")], "a.gif"))) == 4
    stage = scene(early, late)
    stage.picture(1)
    assert stage.clock.get_text().endswith("(pearson at 0)")


def test_an_unfinished_run_and_an_emptied_one_can_be_shown():
    swarm = wgf.Entropy(1) + wgf.Interaction("log(r)")
    with pytest.raises(wgf.UnfinishedError) as error:
        wgf.solve(swarm, wgf.Gaussian(0, 1), LINE.changed(cells=200), [0.01, 0.02, 5], mass=8)
    assert len(frames(wgf.animate(error.value.result, "a.gif"))) == 3
    for result in (flow(), flow(PLANE)):
        result.density[1:] = 0
        assert len(frames(wgf.animate(result, "a.gif"))) == 4


def test_very_many_snapshots_are_thinned_and_not_kept_in_memory(monkeypatch):
    monkeypatch.setattr(movies, "MOST_FRAMES", 60)
    result, draw, held = flow(PLANE, np.linspace(0, 1, 200)), Scene.picture, []

    def picture(self, frame):
        if frame == 31:
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[0])
        return draw(self, frame)

    monkeypatch.setattr(Scene, "picture", picture)
    try:
        wgf.animate(result, "a.gif")
    finally:
        tracemalloc.stop()
    with Image.open("a.gif") as movie:
        assert movie.n_frames == 60 and 0 < held[-1] < 10 * movie.width * movie.height


def test_bad_requests_are_refused_and_leave_nothing(monkeypatch):
    monkeypatch.setenv("PATH", "")
    line = flow()
    for results, output, options, clue in (
        (line, "a.avi", {}, ".gif, .mp4"),
        (line, "a.mp4", {}, "needs ffmpeg.*a.gif"),
        (line, "a.gif", {"fps": 0}, "fps: expected a number from"),
        (line, "a.gif", {"labels": ["a", "b"]}, "one for each"),
        (line, line, {}, "name of the movie"),
        ("out.h5", "a.gif", {}, "wgf.load"),
        ([line, flow(PLANE)], "a.gif", {}, "1D and 2D"),
        (flow(times="steady"), "a.gif", {}, "steady state.*wgf plot"),
    ):
        with pytest.raises(wgf.InputError, match=clue):
            wgf.animate(results, output, **options)
    assert not list(Path().iterdir())


def test_an_interrupted_movie_leaves_the_old_one(monkeypatch):
    draw = Scene.picture

    def picture(self, frame):
        if frame == 1:
            raise KeyboardInterrupt
        return draw(self, frame)

    Path("a.gif").write_text("old")
    monkeypatch.setattr(Scene, "picture", picture)
    with pytest.raises(KeyboardInterrupt):
        wgf.animate(flow(), "a.gif")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_the_command_replaces_only_its_own_movie_unasked():
    flow(output="a.h5")
    for _ in range(2):
        assert command("animate a.h5 --fps 10").output == "Wrote a.gif\n"
    with Image.open("a.gif") as movie:
        assert (movie.n_frames, movie.info["duration"], movie.info["loop"]) == (4, 100, 0)
    Image.new("P", (1, 1)).save("a.gif")
    refusal = command("animate a.h5")
    assert refusal.exit_code == 2 and "did not draw" in refusal.output and frames("a.gif").size == 3
    assert command("animate a.h5 -o a.gif").exit_code == 0 and len(frames("a.gif")) == 4
    assert re.search("cannot write.*-o", command("animate a.h5 -o a.h5/a.gif").output)


def test_a_failure_of_ffmpeg_is_reported(tmp_path, monkeypatch):
    fake = tmp_path / "ffmpeg"
    fake.write_text("#!/bin/sh\necho no such codec >&2\nexit 1\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(wgf.WgfError, match="ffmpeg failed: no such codec"):
        wgf.animate(flow(), "a.mp4")
    assert list(tmp_path.iterdir()) == [fake]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_an_mp4_has_the_frames_of_the_gif():
    result = flow(PLANE)
    expected = frames(wgf.animate(result, "a.gif"))
    path = wgf.animate(result, "-a: b.mp4").absolute()
    decode = ["ffmpeg", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = np.frombuffer(subprocess.run(decode, capture_output=True, check=True).stdout, np.uint8)
    assert abs(pixels.reshape(expected.shape) - expected).mean() < 3
