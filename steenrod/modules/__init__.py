"""Modules over the Steenrod algebra and its sub-Hopf algebras."""
