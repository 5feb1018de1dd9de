"""Files that hold a tensor."""
