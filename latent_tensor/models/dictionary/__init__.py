"""Overcomplete dictionaries, and sparse codes in them."""
