"""Layers, masks, action distributions and the kinds of stored policy."""
