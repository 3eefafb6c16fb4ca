"""The five desktop tools for X11, and the private desktop that they work on."""
