"""Mending a potential with the frames on which a committee disagrees."""
