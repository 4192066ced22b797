"""Sudoku: reading and judging grids, making puzzles, and the network that fills them."""
