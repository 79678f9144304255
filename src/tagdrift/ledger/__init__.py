"""What is erased or hidden: tombstones, requests and receipts."""
