"""Running a program: feeding its graphs, keeping the sequence, and generating text."""
