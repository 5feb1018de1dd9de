"""All Numba code, and the threads that run it. Imports nothing else of the package."""
