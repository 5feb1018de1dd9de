"""The community model: a degree-corrected mixed-membership block model."""
