"""What every layer needs: errors, progress, compiled kernels, tables and the cache."""
