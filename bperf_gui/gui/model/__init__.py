"""What the window shows and remembers. It has no widgets."""
