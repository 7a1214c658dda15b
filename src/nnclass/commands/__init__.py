"""What each command does, in a file of its own."""
