"""The edits that the model may choose among, at each unit of prose or of code."""
