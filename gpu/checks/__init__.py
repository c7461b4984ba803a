"""The checks of d∘d on a GPU: the random test, and the Milnor product."""
