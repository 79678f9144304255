"""What all neural models share: devices, batching, loading and the training loop."""
