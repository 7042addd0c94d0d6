"""The page on which a study opens: its verdicts, with their evidence."""
