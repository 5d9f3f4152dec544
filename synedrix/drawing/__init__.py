"""A graph as Mermaid or SVG, for the command line and the console."""
