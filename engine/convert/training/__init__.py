"""What all conversions share: the time budget, the teacher and the optimiser."""
