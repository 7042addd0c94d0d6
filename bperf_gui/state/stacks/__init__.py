"""Call stacks: read when they are first asked for, named, and cached apart from the rest of the state."""
