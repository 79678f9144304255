"""A module for each file format. `reader.FORMATS` lists them, and says what each defines."""
