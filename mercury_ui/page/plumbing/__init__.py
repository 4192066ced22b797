"""How Gradio's events reach the worker, and how results reach our own scripts."""
