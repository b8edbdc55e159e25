"""Settings that every test shares."""

import matplotlib
from hypothesis import settings

matplotlib.use("agg")

settings.register_profile("quick", max_examples=40, derandomize=True, database=None, deadline=None)
settings.load_profile("quick")
