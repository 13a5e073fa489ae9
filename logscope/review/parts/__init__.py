"""Pieces of pages: those that several share, and those large enough to stand alone."""
