"""Learning a POMDP from trajectories."""
