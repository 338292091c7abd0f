"""The `tonewheel-sync` command: which function runs each subcommand. See `device.cli`."""

from tonewheel.device.cli.frame import Program

COMMANDS = {
    "run": "players:run_command",
    "pin": "players:pin_command",
    "players": "players:players_command",
    "playlists": "players:playlists_command",
    "serve": "serving:serve_command",
    "pair": "serving:pair_command",
    "artist": "artists:artist_command",
    "artists": "artists:artists_command",
    "model": "model:model_command",
}

main = Program(
    "tonewheel-sync",
    __name__,
    COMMANDS,
    help="On the home computer: learn about artists, and refresh the music on players.",
)
