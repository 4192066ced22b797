"""Chat in the front ends."""
