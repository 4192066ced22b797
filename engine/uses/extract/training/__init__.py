"""Training the adapter that fills a form from a document."""
