"""Protobuf files and messages."""
