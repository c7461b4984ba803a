"""Linear algebra over F2 on the card."""
