"""The random test of d∘d at an odd prime or over A/τ. docs/verify.md has the mathematics."""
