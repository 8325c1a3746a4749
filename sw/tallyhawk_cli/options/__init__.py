"""Options that several commands share, so that each means the same in all of them."""
