"""Charts for the report and for a paper alike: what is plotted, as plain data, and one way to draw it."""
