"""Reading files and the platforms' JSON into rows of the one post schema.

`files` finds the files, `streams` unpacks them, and `reader` tells which of the `formats` each is.
A format gives raw posts, by `columns` or by one of the platforms' `layouts`, and `normalize` makes
rows of those.
"""
