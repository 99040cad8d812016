"""Protocol, Request and Plan."""
