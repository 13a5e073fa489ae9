"""What went wrong first, which lines only echo it, and what to try next."""
