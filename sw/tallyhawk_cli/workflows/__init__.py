"""The commands that fill a folder with files and a report, as functions that take no command line."""
