"""From battles to training rows: rewards, credit and advantages. It needs no torch."""
