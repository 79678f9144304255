"""What all neural models share: devices and batching."""
