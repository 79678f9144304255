"""Lists of ids: `plan` finds those due, `look_up` asks for them, `rows` joins the answers."""
