"""Which endpoint each request is for, which queries it makes, and what each of those costs."""
