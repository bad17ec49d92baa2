"""A seat's view, its options, the text it reads and the rules of talk."""
