"""The files of what `convert` trains."""
