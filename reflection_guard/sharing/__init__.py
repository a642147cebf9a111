"""Gates that a team keeps in its repository: writing them there, trusting them, and checking commits against them."""
