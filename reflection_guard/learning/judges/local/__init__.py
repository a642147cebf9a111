"""The judge that needs no model. It shows only what the owner plainly gave as a rule."""
