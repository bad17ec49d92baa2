"""Terminal tables, the HTML report and W&B."""
