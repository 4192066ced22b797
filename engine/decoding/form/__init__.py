"""Fills a form from a document: masked diffusion whose tokens point into that document."""
