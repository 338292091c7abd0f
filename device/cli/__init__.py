"""The `tonewheel` command: which function runs each subcommand.

A module imports at its top only what all of its commands load anyway. Every other import stands
inside a function, so that no command waits for another's libraries.
"""

from tonewheel.device.cli.frame import Program

COMMANDS = {
    "play": "playing:play_command",
    "demo": "playing:demo_command",
    "shuffle": "playing:shuffle_command",
    "control": "control:control_command",
    "scan": "library:scan_command",
    "status": "library:status_command",
    "duplicates": "library:duplicates_command",
    "model": "model:model_command",
    "wheel": "lists:wheel_command",
    "regions": "lists:regions_command",
    "words": "lists:words_command",
    "similar": "lists:similar_command",
    "related": "lists:related_command",
    "history": "history:history_command",
    "pull": "syncing:pull_command",
    "doctor": "tools:doctor_command",
    "speed": "tools:speed_command",
    "tag": "tools:tag_command",
    "evaluate": "tools:evaluate_command",
}

main = Program(
    "tonewheel",
    __name__,
    COMMANDS,
    help="Lay a music collection around a wheel, similar beside similar, and play it.",
)
