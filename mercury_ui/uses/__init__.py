"""What each use adds to the page, the API and the command line."""
