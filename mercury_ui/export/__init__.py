"""A run or a race as one file that needs nothing else."""
