"""How the proofreading adapter is trained."""
