"""Trains the Sudoku network."""
