"""Following the platforms: what was deleted there is erased here, and what is hidden, hidden."""
