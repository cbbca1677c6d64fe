"""What is kept on disk, and its versions. docs/formats.md describes it."""
