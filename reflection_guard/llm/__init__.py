"""Every model has one interface, whether a provider serves it or a host lends it."""
