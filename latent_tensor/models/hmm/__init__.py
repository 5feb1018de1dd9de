"""Hidden Markov models: windowed moments, then Baum–Welch."""
