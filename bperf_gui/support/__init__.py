"""What every layer needs: errors, progress, compiled code and the cache."""
