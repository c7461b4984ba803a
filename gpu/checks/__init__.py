"""The check of d∘d on a GPU."""
