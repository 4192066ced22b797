"""The files of what `convert` trains: adapters, and the Sudoku network."""
