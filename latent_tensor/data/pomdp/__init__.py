"""Decision processes as data: their tables, their trajectories and Cassandra's format."""
