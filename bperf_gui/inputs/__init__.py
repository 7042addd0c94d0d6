"""From paths, archives and sessions to the files of a trace."""
