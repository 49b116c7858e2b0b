"""A cgraph as JSON, which loads back."""
