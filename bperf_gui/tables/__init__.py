"""Every table, declared once, and the arrays that hold them."""
