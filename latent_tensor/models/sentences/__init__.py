"""Sentence vectors from convolutional filters, and features of pairs of sentences."""
