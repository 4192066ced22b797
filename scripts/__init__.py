"""Measurements for the docs. Run them as `python -m scripts.NAME`."""
