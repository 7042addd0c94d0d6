"""Files to typed columns, with names as recorded. Knows file formats, and nothing of Linux."""
