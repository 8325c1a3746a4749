"""The golden model put to use: on tables of any size, and on processes as they run."""
