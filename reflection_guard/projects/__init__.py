"""This package tells which project a folder belongs to. It reads git's files, and never starts git."""
