"""This package learns from past conversations and replays them, in our own format or an assistant's."""
