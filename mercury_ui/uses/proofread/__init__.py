"""How proofreading is shown: its words, its command and its GIF."""
