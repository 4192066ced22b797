"""Self-speculative decoding: a block-diffusion drafter, verified by its own base model."""

from engine.uses.chat.verified.loop import VerifiedLoop

# The loop of each sampler that `engine.core.settings` declares as verifying.
VERIFYING_LOOPS = {"verified": VerifiedLoop}
