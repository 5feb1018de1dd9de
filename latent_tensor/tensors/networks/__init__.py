"""Tensors held as graphs of small cores."""
