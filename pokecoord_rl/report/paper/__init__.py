"""From finished runs to what a paper needs: tables, figures and tidy data."""
