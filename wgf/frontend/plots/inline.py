"""Figures that behave well in a notebook."""

from contextlib import AbstractContextManager
from functools import partial

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from wgf.frontend.plots.style import STYLE
from wgf.frontend.progress import kernel


def styled() -> AbstractContextManager[None]:
    """The shared look, for the figures made inside."""
    # This loads the backend. Were that done inside, its settings would be undone, and no later figure would appear.
    plt.draw_if_interactive()
    return plt.rc_context(STYLE)


def shown_once(figure: Figure) -> Figure:
    """Jupyter shows every open figure when a cell ends, and would show this one again as the cell's value."""
    if kernel() and "inline" in plt.get_backend():
        vars(figure)["_ipython_display_"] = partial(_display_and_close, figure)
    return figure


def _display_and_close(figure: Figure) -> None:
    from IPython.display import display

    del vars(figure)["_ipython_display_"]
    display(figure)
    plt.close(figure)
