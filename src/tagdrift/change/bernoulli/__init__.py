"""Dynamic Bernoulli embeddings (Rudolph and Blei): a word as a random walk through one space."""
