"""Forms: their fields, and the values that those can take. It imports no torch."""
