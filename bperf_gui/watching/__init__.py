"""The flight recorder: keeps the last seconds in a ring, and saves and explains them on a trigger."""
