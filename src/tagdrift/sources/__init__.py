"""Reading files and the platforms' JSON into rows of the one post schema.

`files` finds the files, `streams` unpacks them and their `containers`, and `reader` tells which of
the `formats` each is. A format gives raw posts, by one of the platforms' `layouts` or as a table,
whose `columns` are known by name or by `guessing`. `normalize` makes rows of those.
"""
