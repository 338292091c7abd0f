"""MSD_musicnn (Pons and Serra, 2019), the network that a scan runs."""
