"""The front ends: command line, server and page."""

__version__ = "0.1.0"
