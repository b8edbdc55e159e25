"""The one result type, in memory or in its file."""
