"""SQL over the declared tables, with DuckDB."""
