"""Races and sweeps: what diffusion gains in speed, and what it pays in quality."""
