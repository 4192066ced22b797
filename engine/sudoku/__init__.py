"""Sudoku: a solver that makes and judges puzzles, and the network that fills them."""
