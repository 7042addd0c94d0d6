"""What a load tester wrote, reduced to figures and masked names. Knows nothing of traces."""
