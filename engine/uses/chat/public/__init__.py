"""The public diffusion models, and the causal models that only transformers runs."""
