"""Checks of a resolution that use none of the code that computed it."""
