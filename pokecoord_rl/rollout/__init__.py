"""The one battle loop, and its episodes to and from disk."""
