"""Speed and quality, over a grid of settings."""
