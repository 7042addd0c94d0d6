"""What a report says: from an analysis or a comparison to a `Document`."""
