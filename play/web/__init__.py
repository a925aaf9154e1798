"""HTTP routes, guards and the static page. No game logic is here."""
