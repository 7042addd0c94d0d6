"""Each plot is laid out and painted once, for the window and the PDF alike."""
