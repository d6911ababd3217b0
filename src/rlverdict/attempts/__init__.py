"""The attempt event, the fold to one latest report per attempt, and the summary."""
