"""From figures to sentences, tables, plots and the page."""
