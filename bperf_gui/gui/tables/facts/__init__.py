"""What the Details panel says about each kind of selection."""
