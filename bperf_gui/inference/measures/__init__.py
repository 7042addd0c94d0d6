"""What is measured on one trace, while its events are at hand."""
