"""`bench --features`: how long a user waits for each feature, through each interface."""
