"""Signing people in through an OpenID provider."""
