"""Checks of a resolution. docs/save.md says what each can see, and when it is made.

Only `exactness` and `recompute` run the resolver. The checks of d∘d multiply in other ways.
"""
