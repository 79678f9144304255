"""Moving a language model to a later period."""
