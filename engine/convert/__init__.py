"""Turns an autoregressive chat model into a block-diffusion model."""
