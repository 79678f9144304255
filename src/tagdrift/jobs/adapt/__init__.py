"""Adapting a language model, and keeping it among the workspace's models."""
