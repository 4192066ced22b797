"""Diffusion against a baseline, on one prompt."""
