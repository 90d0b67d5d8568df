"""What serving and batch scoring share: getting a library to workers, and joining rows."""
