"""Carrying out an erasure: the record's rows, then the weeks, then what was derived from them."""
