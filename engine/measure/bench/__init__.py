"""The speed benchmark, against other ways of running the same weights."""
