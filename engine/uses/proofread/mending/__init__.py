"""The reverse process: the head scores the choices, and a policy makes the edits."""
