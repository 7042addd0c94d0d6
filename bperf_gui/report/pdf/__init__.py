"""Reports as PDF files, drawn with Qt and no widgets."""
