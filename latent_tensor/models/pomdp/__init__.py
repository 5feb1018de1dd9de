"""Partially observable Markov decision processes: learning, planning and acting."""
