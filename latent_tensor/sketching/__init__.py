"""Random summaries of tensors."""
