"""The help's list of commands, by the job that they are for."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "The weekly pipeline": ("demo", "run", "status", "suggest", "up", "backfill", "sql"),
    "Getting posts": ("sources", "read", "lookups", "collect"),
    "Operating it": ("serve", "runner", "doctor", "repair", "backup", "restore"),
    "Removing posts": ("erase", "compliance", "prune"),
    "Comparing methods": ("compare", "retrain", "train-encoder", "study"),
    "Change of meaning": ("change", "adapt"),
}


class Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(room)) for n in names]
                )
