"""Completing a hashtag that is being typed. It needs no encoder, so a keystroke is cheap."""
