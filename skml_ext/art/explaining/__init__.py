"""Rules and explanations. They need pandas, so the estimators import them only on demand."""
