"""Extract in the page, the API and the command line."""
