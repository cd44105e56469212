"""What every estimator shares: checks, targets, held-out rows, threads and stored state."""
