"""From data and methods to finished jobs: splits, seeds, keys and workers."""
