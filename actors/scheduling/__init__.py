"""The scheduling policy that prices its tasks."""
