"""The stages of a week, their windows, planning and status. Start at `stage_list`."""
