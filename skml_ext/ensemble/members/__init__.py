"""Models that exist to serve in `SoftVoting()`."""
