"""What cannot be read from the files in hand. Each data file records its source."""
