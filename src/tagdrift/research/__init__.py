"""The study, change of meaning and adaptation. Only their own flows and commands import this."""
