"""Models that are trained on a workspace's weeks."""
