"""What a source supplies to the shared suite, tests/sources/test_every_source.py.

The module `support.<source>_rig` has a context manager `rigs(folder)`, entered once a session. It starts the server
and yields a function that makes a fresh `Rig` (its own topic, queue, folder or table) for a test's folder.
"""


class Rig:
    source: dict
    """The feed's `source:` block, with a password and TLS where the server has them."""
    environment: dict
    """The variables that hold its secrets. The suite looks for their values in all that Intakt prints and stores."""
    into = "t"
    """Where that names a schema, the source's table or stream is called t."""
    carries_messages = False
    redelivers = False
    """Whether exactness needs a key."""

    def publish(self, records):
        """Add these dicts, such as {"id": 1, "text": "a"}, with rising ids. Return once the source holds them.

        What is published before the feed first runs must reach it too.
        """
        raise NotImplementedError

    def publish_bytes(self, values):
        """For a source of messages: publish each of these as it is."""
        raise NotImplementedError

    def restart(self):
        """Take the server away, so that connections break, and return once it is back with its data."""

    def faulty(self):
        """Pairs of a `source:` block that cannot work and a word that `intakt check` must say of it."""
        raise NotImplementedError

    def close(self):
        pass
