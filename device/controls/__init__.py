"""Steer a running player from another process."""
