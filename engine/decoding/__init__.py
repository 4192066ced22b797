"""The loops that turn forward passes into frames."""
