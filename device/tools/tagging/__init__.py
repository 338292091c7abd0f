"""`tonewheel tag`: write sortable labels into the user's files, and take them off again."""
