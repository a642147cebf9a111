"""This package reads, cleans and redacts text."""
