"""The HTTP API and its page. docs/api.md describes them."""
