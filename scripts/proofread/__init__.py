"""Prepares the proofreader's word lists, and the texts that it is measured on."""
