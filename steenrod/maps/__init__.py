"""Maps of free modules: their composites, chain maps and homotopies."""
