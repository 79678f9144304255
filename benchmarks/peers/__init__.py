"""What a user would assemble instead. A file each, so that none pays for another's imports."""
