"""Battles as the page's viewer holds and tells them."""
