"""One file for each indicator. Each defines `INDICATOR`, and is found without being listed anywhere."""
