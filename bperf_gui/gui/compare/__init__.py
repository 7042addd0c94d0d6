"""Two studies side by side: before and after a change."""
