"""Who may do what, and whether a call may be made."""
