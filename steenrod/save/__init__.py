"""A resolution on disk. docs/save.md describes the files and what they guarantee."""
