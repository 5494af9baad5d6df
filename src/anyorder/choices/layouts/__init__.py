"""Questions as people keep them: finding the layout of a file, reading it, and writing it back."""
