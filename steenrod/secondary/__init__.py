"""The Adams differential d2, from the secondary Steenrod algebra. See docs/d2.md."""
