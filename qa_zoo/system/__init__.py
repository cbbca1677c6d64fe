"""The machine: files and their limits, the console, and starting a framework."""
