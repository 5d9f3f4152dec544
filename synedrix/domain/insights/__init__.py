"""What past runs say of coming ones."""
