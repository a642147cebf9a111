"""This package scores judges, the critic, gates and matching on labelled files."""
