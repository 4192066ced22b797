"""Training a whole-canvas adapter for a masked language model."""
