"""Commands that a player doesn't need every day. Only `cli` imports them."""
