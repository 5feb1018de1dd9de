"""Random projections of tensors."""
