"""Finds the equalities in a text and checks them."""
