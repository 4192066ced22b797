"""Self-speculative decoding: a block-diffusion drafter, verified by its own base model."""
