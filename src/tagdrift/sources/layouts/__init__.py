"""The platforms' own JSON objects. Each layout is a struct that declares the fields it uses."""
