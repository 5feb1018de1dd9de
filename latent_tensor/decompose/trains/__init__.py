"""Decompositions into tensor trains."""
