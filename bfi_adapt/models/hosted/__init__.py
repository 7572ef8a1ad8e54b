"""Any provider that litellm knows."""
