"""The shipped experiments. The first line of each is a comment that says what it shows."""

from pathlib import Path

from wgf.problem.checks import canonical, choice

_PACKAGE = Path(__file__).parents[1]
# A wheel carries configs/ inside the package; in a checkout it stands beside it.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def paths() -> list[Path]:
    return sorted(FOLDER.glob("*.yaml"))


def text(name: str) -> str:
    known = {canonical(path.stem): path for path in paths()}
    return known[choice(name.removesuffix(".yaml"), known)].read_text(encoding="utf-8")


def listing() -> str:
    width = max(len(path.stem) for path in paths())
    return "".join(f"{path.stem:{width}}  {text(path.stem).splitlines()[0].removeprefix('# ')}\n" for path in paths())
