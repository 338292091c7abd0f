"""An input that speaks MPD's protocol, so that MPD's clients steer the player."""
