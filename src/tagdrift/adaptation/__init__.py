"""Moving a masked language model from one period to a later one."""
