"""Masked diffusion with the classic samplers, in which nothing is verified."""
