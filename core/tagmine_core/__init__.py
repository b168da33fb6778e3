"""The mathematics: arrays in, small frozen dataclasses out."""
