"""From matrices, tables, graph objects and files to a checked adjacency matrix."""
