"""The theses' own measures, kept for comparison (Pohle 2 and 4)."""
