"""What the page's sections say, worked out from a run's folder."""
