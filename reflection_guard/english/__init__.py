"""The reader of rules in plain English, and the compiler that makes gates of them."""
