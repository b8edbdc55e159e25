"""From pictures to a movie file, one picture at a time."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.colors import to_rgba_array
from PIL import GifImagePlugin, Image

from wgf.errors import InputError, WgfError
from wgf.frontend.plots.files import SIGNATURE, check_format
from wgf.frontend.plots.style import MAP_COLOURS, OBSTACLE, PALETTE

Pictures = Callable[[int], Image.Image]  # the RGB picture of each frame
Encoder = Callable[[Pictures, int, float, Path], None]

UNCHANGED = 255  # the index in a GIF's palette that lets the frame before show through
MAP_TONES = 128
PAUSE = 1000  # milliseconds, before a GIF starts again


def encoder_for(path: Path) -> Encoder:
    encoders = {".gif": write_gif, ".mp4": write_mp4}
    check_format(path, encoders, "movie")
    encode = encoders[path.suffix.lower()]
    if encode is write_mp4 and not shutil.which("ffmpeg"):
        raise InputError(
            f"an MP4 needs ffmpeg, which is not on the PATH; install it, or write {path.with_suffix('.gif')}"
        )
    return encode


def write_gif(picture: Pictures, count: int, fps: float, path: Path) -> None:
    """All frames share one palette, so nothing flickers, and each holds only the pixels that changed.

    Pillow's `save_all` would keep every frame in memory.
    """
    samples = [np.asarray(picture(frame)) for frame in (0, count // 8, count // 2, count - 1)]
    palette = _palette(Image.fromarray(np.concatenate(samples)))
    before = None
    with path.open("wb") as file:
        for frame in range(count):
            image = picture(frame).quantize(palette=palette, dither=Image.Dither.NONE)
            indices, corner = np.asarray(image), (0, 0)
            if before is None:
                file.writelines(GifImagePlugin.getheader(image, info={"loop": 0, "comment": SIGNATURE})[0])
            else:
                changed = indices != before
                box = Image.fromarray(changed).getbbox() or (0, 0, 1, 1)
                image, corner = Image.fromarray(np.where(changed, indices, UNCHANGED)).crop(box), box[:2]
            duration = round(1000 / fps, -1) + PAUSE * (frame == count - 1)
            clear = {"transparency": UNCHANGED} if frame else {}
            pieces = GifImagePlugin.getdata(image, corner, duration=duration, disposal=1, **clear)
            file.writelines(pieces)
            pieces.clear()  # Pillow leaves this list to the cycle collector
            before = indices
        file.write(b";")


def _palette(samples: Image.Image) -> Image.Image:
    """The style's own colours and white, and others that cover those of the samples, however few pixels have them."""
    tones = matplotlib.colormaps[MAP_COLOURS](np.linspace(0, 1, MAP_TONES))
    own = (255 * np.vstack([tones, to_rgba_array([*PALETTE, OBSTACLE])])[:, :3]).astype(int)
    palette = samples.quantize(UNCHANGED - len(own) - 1, Image.Quantize.MAXCOVERAGE)
    others = np.reshape(palette.getpalette() or [], (-1, 3))
    # Pillow matches colours to six bits, so a near white might be taken for the paper.
    colours = np.vstack([own, others[others.min(1) < 240]])
    palette.putpalette(colours.astype(np.uint8).tobytes().ljust(3 * UNCHANGED, b"\xff"))
    return palette


def write_mp4(picture: Pictures, count: int, fps: float, path: Path) -> None:
    width, height = picture(0).size
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
    # Players want even sides and this pixel format. An ffmpeg that has H.264 chooses it and reads -crf, others -q.
    form = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white -pix_fmt yuv420p -crf 18 -q:v 2 -movflags +faststart"
    command = ["ffmpeg", "-loglevel", "error", *source.split(), *form.split(), str(path)]
    with tempfile.TemporaryFile() as log:
        # A broken pipe means that ffmpeg has stopped, and its log says why.
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as ffmpeg:
            assert ffmpeg.stdin
            for frame in range(count):
                ffmpeg.stdin.write(picture(frame).tobytes())
        if ffmpeg.returncode:
            log.seek(0)
            raise WgfError(
                f"ffmpeg failed: {log.read().decode(errors='replace').strip()[-300:]}\nA .gif needs no ffmpeg"
            )
