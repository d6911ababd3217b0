"""What the attempts support: the paired comparison, its interval, and findings."""
