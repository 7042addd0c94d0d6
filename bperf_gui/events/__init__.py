"""The abstract event <time, context, kind, attributes>, and each tracer's names for it."""
