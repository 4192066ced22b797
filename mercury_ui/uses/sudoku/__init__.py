"""Sudoku in the front ends."""
