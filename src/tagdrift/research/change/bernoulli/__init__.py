"""Dynamic Bernoulli embeddings, and the timelines made of them."""
