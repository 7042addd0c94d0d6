"""A document as one web page that needs no network."""
