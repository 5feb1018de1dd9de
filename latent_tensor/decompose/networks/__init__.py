"""Fits of networks of any structure, and the search among structures."""
