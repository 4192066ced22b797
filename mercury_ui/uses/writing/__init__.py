"""Short writing in the front ends."""
