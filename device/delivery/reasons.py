"""Why a track comes, stays or goes."""

REASONS = {
    "first": "part of a first spread over the collection",
    "taste": "fits your taste",
    "explore": "something to explore",
    "room": "there is room for it",
    "pinned": "pinned",
    "liked": "liked",
    "favourite": "a favourite",
    "enjoyed": "finished lately",
    "orphan": "its source is gone",
    "banned": "banned",
    "excluded": "excluded in the settings",
    "skipped": "skipped",
    "worn": "heard enough for now",
    "unplayed": "had its chance",
    "budget": "over the budget",
}
UNWANTED = ("banned", "excluded", "orphan")
"""A copy that leaves for one of these reasons goes even if nothing takes its place."""
