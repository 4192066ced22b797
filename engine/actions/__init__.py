"""What a user can ask for: load a model, generate, edit, continue, repair, converse."""
