"""Boots the player on an emulated Cortex-A53 with 512 MB. Run `python -m emulation --help`."""
