"""Where the sound goes, and the terminal view."""
