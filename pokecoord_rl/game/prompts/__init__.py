"""A view to text, and a reply to a command."""
