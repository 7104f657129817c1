"""The papers' blocks, as plain torch modules.

A module that trains in one form and deploys in another has a `fold()` method, which returns the
module that takes its place.
"""
