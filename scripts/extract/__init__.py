"""Prepares the data that the extraction adapter is trained and measured on."""
