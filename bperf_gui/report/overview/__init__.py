"""What a study shows before any verdict: where the time goes, what is full, and who waits for whom."""
