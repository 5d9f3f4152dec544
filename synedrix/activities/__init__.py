"""What the goal workflow asks workers to do."""
