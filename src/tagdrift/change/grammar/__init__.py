"""Grammatical profiling (Giulianelli, Kutuzov and Pivovarova): change as seen in grammar alone."""
