"""Running a network on a search's leaves: the compiled kernel, torch and devices."""
