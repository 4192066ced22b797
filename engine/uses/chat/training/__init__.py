"""Training the adapter with which a chat model drafts several tokens a pass."""
