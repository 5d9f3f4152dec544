"""An order, from stock to cash."""
