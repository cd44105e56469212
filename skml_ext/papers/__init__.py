"""The two papers: their settings, figures and claims, rerun on the harness."""
