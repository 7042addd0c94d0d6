"""Two studies, before and after a change."""
