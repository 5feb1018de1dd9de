"""Shift-invariant filters and their sparse activations."""
