"""Which of a ranking's hashtags are shown. It needs no model, and changes no weekly score."""
