"""The installer for a Raspberry Pi. It runs before Tonewheel is there, on the standard library."""
