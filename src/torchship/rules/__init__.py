"""Pure functions from facts to findings. Each rule's manual page is in `pages`."""
