"""An OpenAI-compatible API."""
