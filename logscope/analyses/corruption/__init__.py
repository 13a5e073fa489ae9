"""How often responses are corrupt, and which settings that needs."""
